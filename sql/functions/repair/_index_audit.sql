-- Schema version 2 kept no stint._unsuccessful and no stint._quoted_errors, but its audit log has what they need.
CREATE OR REPLACE FUNCTION stint._index_audit(batch bigint, wait boolean) RETURNS integer
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    newest bigint;
    oldest bigint;
    entries integer;
BEGIN
    IF wait THEN
        SELECT u.last_id INTO newest FROM stint._unindexed_audit AS u ORDER BY 1 FOR UPDATE;
    ELSE
        SELECT u.last_id INTO newest FROM stint._unindexed_audit AS u ORDER BY 1 FOR UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;

    WITH page AS MATERIALIZED (
        SELECT a.id, a.job_id, a.action, a.details #>> '{old_payload,job_id}' AS quoted,
               a.details #>> '{old_payload,last_error}' <> '' AS quotes
        FROM stint.audit_log AS a WHERE a.id <= newest ORDER BY a.id DESC LIMIT batch
    ), unsuccessful AS (
        INSERT INTO stint._unsuccessful (job_id, state, queue)
        SELECT f.id, f.state, f.queue FROM stint.finished_jobs AS f
        WHERE f.id = ANY (ARRAY(SELECT p.job_id FROM page AS p WHERE p.action IN ('cancel', 'discard')))
          AND f.state <> 'succeeded'
        ON CONFLICT DO NOTHING
    ), quoted AS (
        INSERT INTO stint._quoted_errors (job_id, entry_id)
        SELECT p.quoted::bigint, p.id FROM page AS p WHERE p.quotes AND p.quoted ~ '^[0-9]{1,18}$'
    )
    SELECT min(p.id), count(*) INTO oldest, entries FROM page AS p;

    IF entries = batch THEN
        UPDATE stint._unindexed_audit AS u SET last_id = oldest - 1 WHERE u.last_id = newest;
    ELSE
        DELETE FROM stint._unindexed_audit AS u WHERE u.last_id = newest;
    END IF;
    RETURN entries;
END
$$;

COMMENT ON FUNCTION stint._index_audit IS
    'Reads the next audit entries from before the upgrade, or with a null batch all, and returns how many.';
