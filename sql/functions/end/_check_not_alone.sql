-- An acknowledgement in autocommit is apart from the job's writes, and guarantees nothing. SQL cannot ask whether
-- there was a BEGIN. But at the commit it can tell whether a statement of the caller's asked for that, and whether
-- the transaction has written anywhere else, as a function that does the whole job would.
CREATE OR REPLACE FUNCTION stint._check_not_alone() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF hashtext(current_query())::text <> current_setting('stint.acknowledged_in')
       OR current_query() ~* ';[[:space:]]*commit' THEN
        RETURN NULL;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_locks AS k JOIN pg_class AS c ON c.oid = k.relation
                   WHERE k.pid = pg_backend_pid() AND k.mode = 'RowExclusiveLock'
                     AND c.relnamespace <> 'stint'::regnamespace) THEN
        PERFORM stint._refuse('acknowledged_alone');
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._check_not_alone IS 'Refuses to commit a stint.acknowledge that ran alone, in autocommit.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.finished_jobs'::regclass AND tgname = 'not_alone') THEN
        CREATE CONSTRAINT TRIGGER not_alone AFTER UPDATE OF _lease_token ON stint.finished_jobs
        DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (current_setting('stint.acknowledged_in', true) <> '')
        EXECUTE FUNCTION stint._check_not_alone();
    END IF;
END
$$;
