-- Only a database with Citus pays for these triggers. Whatever changes or signals a job writes to one of the tables.
CREATE OR REPLACE FUNCTION stint._join_citus() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{jobs, _waiting_jobs, finished_jobs, _signals, _cancellations, audit_log}'::text[] LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER two_phase BEFORE INSERT OR UPDATE OR DELETE ON stint.%I '
                       'FOR EACH STATEMENT EXECUTE FUNCTION stint._ask_two_phase()', name);
    END LOOP;
    PERFORM citus_add_local_table_to_metadata('stint._two_phase');
END
$$;

COMMENT ON FUNCTION stint._join_citus IS 'Has every transaction that changes a job call stint._ask_two_phase.';
