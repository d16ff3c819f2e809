CREATE OR REPLACE FUNCTION stint._sent_once(d stint.dead_letters) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN d._guarantee <> 'l' AND (d._extras -> 'forced' ? 'in_doubt') IS NOT TRUE
        -- Schema version 2 recorded a forced replay only here. stint._prune_audit spares such an entry.
        AND NOT EXISTS (
            SELECT FROM stint.audit_log AS a
            WHERE d._extras ? 'outbound_by_key' AND a.job_id = d.id AND a.action = 'replay' AND a.details ? 'force'
              AND a.details ->> 'reason' IN ('outcome_unknown', 'unrecorded'));
END
$$;

COMMENT ON FUNCTION stint._sent_once IS 'Whether no attempt but a dead letter''s last can have had an effect.';
