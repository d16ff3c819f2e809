-- Citus commits a transaction that wrote to one shard in one phase: first on the node, and then here. A crash in
-- between would keep a job's effect and lose its acknowledgement. It does not know of writes to ordinary tables, but
-- it prepares on the nodes if a table that it manages here was written to as well, even if no row was.
CREATE OR REPLACE FUNCTION stint._ask_two_phase() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('stint.two_phase_in', true) IS DISTINCT FROM pg_current_xact_id()::text THEN
        DELETE FROM stint._two_phase;
        PERFORM set_config('stint.two_phase_in', pg_current_xact_id()::text, true);
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._ask_two_phase IS 'Has Citus commit this transaction''s writes to shards together with ours.';
