CREATE OR REPLACE FUNCTION stint._apply_grants() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    r record;
BEGIN
    REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stint FROM PUBLIC;
    PERFORM stint._record_roles();
    FOR r IN SELECT * FROM stint._due_grants() LOOP
        EXECUTE format('GRANT %s TO %s', r.privilege, r.role_id::regrole);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._apply_grants IS
    'Grants each role in stint._access what its access allows. Every migration of functions ends with it.';
