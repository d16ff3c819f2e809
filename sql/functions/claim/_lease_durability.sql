-- If a crash undoes a transactional job's lease, the fence undoes its effect. An outside
-- effect cannot be undone, so its lease must be on disk, and on any synchronous standby, first.
--
-- Plain SQL with no settings of its own, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._lease_durability(outside boolean) RETURNS text
LANGUAGE sql
AS $$
    SELECT CASE WHEN NOT outside THEN set_config('synchronous_commit', 'off', true)
                WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply') THEN set_config('synchronous_commit', 'on', true) END
$$;

COMMENT ON FUNCTION stint._lease_durability IS 'Sets how a claim''s transaction commits.';
