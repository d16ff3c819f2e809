CREATE OR REPLACE FUNCTION stint._lacks_two_phase() RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (SELECT FROM pg_dist_partition AS p WHERE p.logicalrelid = 'stint._two_phase'::regclass);
END
$$;

COMMENT ON FUNCTION stint._lacks_two_phase IS 'Whether the database has Citus, and stint._join_citus has yet to run.';
