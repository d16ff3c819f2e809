-- What this transaction found may be committed here and not yet be on the synchronous standby. A
-- commit waits for the standby only if it has written to the log. Setting a sequence does that, and
-- leaves no row to vacuum and no lock to wait for.
CREATE OR REPLACE FUNCTION stint._await_standby() RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM setval('stint._duplicates', 1);
END
$$;

COMMENT ON FUNCTION stint._await_standby IS 'Has a transaction that changed nothing commit only once what it saw would survive a failover.';
