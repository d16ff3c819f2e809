-- A transactional job's lease need not wait for the disk: if a server crash loses the lease, the acknowledgement
-- fails on the fence and the effect rolls back. An effect outside the database cannot be rolled back, so its lease
-- must be on disk, and on any synchronous standby, before the handler starts.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._lease_durability(outside boolean) RETURNS text
LANGUAGE sql
AS $$
    SELECT CASE WHEN NOT outside THEN set_config('synchronous_commit', 'off', true)
                WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply')
                THEN set_config('synchronous_commit', 'on', true) END
$$;

COMMENT ON FUNCTION stint._lease_durability IS 'Sets how a claim''s transaction commits.';
