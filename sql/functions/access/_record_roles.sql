CREATE OR REPLACE FUNCTION stint._record_roles() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    renewed stint._access[];
BEGIN
    -- Deleted and inserted again, since two roles may have swapped their names.
    WITH gone AS (
        DELETE FROM stint._access AS a USING stint._grantees() AS g
        WHERE g.stale AND a.role = g.recorded_as AND a.access = g.access
        RETURNING g.access, g.role_id, a.tableoid AS table_id
    )
    SELECT array_agg((pg_get_userbyid(g.role_id)::text, g.access, g.role_id, g.table_id)::stint._access) INTO renewed
    FROM gone AS g WHERE g.role_id IS NOT NULL;
    INSERT INTO stint._access SELECT * FROM unnest(renewed) ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._record_roles IS
    'Brings stint._access up to date with renamed, dropped and restored roles. One that a restore lacks is kept.';
