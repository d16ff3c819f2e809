-- In the database that recorded it, a role is known by its oid: it keeps its access through a rename,
-- and a new role with a dropped one's name gets none. pg_upgrade and physical copies keep the oids of
-- both roles and tables. In a restored or replicated row only the name means anything.
CREATE OR REPLACE FUNCTION stint._grantees() RETURNS TABLE (recorded_as text, access text, role_id oid, stale boolean)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    SELECT a.role, a.access, r.oid,
           g.dropped IS TRUE
           OR r.oid IS NOT NULL
              AND (r.rolname::text, r.oid, a.tableoid) IS DISTINCT FROM (a.role, a.role_id, a.table_id)
    FROM stint._access AS a
    CROSS JOIN LATERAL (
        SELECT a.table_id = a.tableoid AND NOT EXISTS (SELECT FROM pg_roles AS o WHERE o.oid = a.role_id),
               -- A copy's table may get the same oid by chance, so a renamed role must have its grant too.
               a.table_id = a.tableoid AND a.role_id IN (
                   SELECT (aclexplode(n.nspacl)).grantee FROM pg_namespace AS n WHERE n.nspname = 'stint')
    ) AS g (dropped, by_oid)
    LEFT JOIN pg_roles AS r
      ON g.dropped IS NOT TRUE AND CASE WHEN g.by_oid THEN r.oid = a.role_id ELSE r.rolname::text = a.role END;
END
$$;

COMMENT ON FUNCTION stint._grantees IS
    'Each row of stint._access with the role that it now stands for, if any, and whether the row is out of date.';
