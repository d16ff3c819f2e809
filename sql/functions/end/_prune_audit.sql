CREATE OR REPLACE FUNCTION stint._prune_audit(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    keep_from timestamptz := now - (SELECT s.keep_audit FROM stint.settings AS s);
    pruned integer;
BEGIN
    IF keep_from IS NULL THEN
        RETURN 0;
    END IF;
    -- The oldest entries have the lowest ids. Those that say who shortened the log are never pruned,
    -- and those that stint._sent_once reads last as long as their job.
    DELETE FROM stint.audit_log AS a WHERE a.id = ANY (ARRAY(
        SELECT l.id FROM stint.audit_log AS l
        WHERE l.at < keep_from AND l.id = ANY (ARRAY(
            SELECT o.id FROM stint.audit_log AS o
            WHERE CASE WHEN o.at >= keep_from THEN true
                       WHEN o.action = 'replay' AND o.details ? 'force'
                       THEN NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = o.job_id OFFSET 0)
                       ELSE o.action <> 'configure' END
            ORDER BY o.id LIMIT batch))
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_audit IS 'stint._prune for the audit log, if keep_audit is set.';
