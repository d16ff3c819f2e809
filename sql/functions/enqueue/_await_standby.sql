-- An answer such as "duplicate" rests on another transaction's commit, which may not have reached the synchronous
-- standby yet. A commit waits for the standby only if its transaction wrote WAL. Setting a sequence does that, and
-- leaves no row to vacuum and no lock to wait for.
CREATE OR REPLACE FUNCTION stint._await_standby() RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM setval('stint._duplicates', 1);
END
$$;

COMMENT ON FUNCTION stint._await_standby IS
    'Makes the commit of a transaction that changed nothing wait until what it read would survive a failover.';
