-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._lock_tenants(queue text) RETURNS boolean
LANGUAGE sql
AS $$
    SELECT pg_try_advisory_xact_lock(1937008948, hashtext(queue))
$$;

COMMENT ON FUNCTION stint._lock_tenants IS
    'Tries for the right to write a queue''s rows of stint._tenant_states, until the transaction ends.';
