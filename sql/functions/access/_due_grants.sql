-- The comment on each function and relation ends by saying who may use it, as in
-- "Access: producer, reader." A worker is also a producer; an operator is both a producer and a reader.
CREATE OR REPLACE FUNCTION stint._due_grants() RETURNS TABLE (role_id oid, privilege text, held boolean)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    WITH grantees AS MATERIALIZED (
        SELECT g.role_id, CASE g.access WHEN 'worker' THEN '{worker,producer}'
                                        WHEN 'operator' THEN '{operator,producer,reader}'
                                        ELSE ARRAY[g.access] END AS accesses
        FROM stint._grantees() AS g WHERE g.role_id IS NOT NULL
    ), objects AS MATERIALIZED (
        SELECT d.objoid AS id, p.oid IS NOT NULL AS is_function,
               string_to_array(substring(d.description FROM 'Access: ([a-z, ]+)[.]$'), ', ') AS accesses
        FROM pg_depend AS member
        JOIN pg_description AS d ON (d.objoid, d.classoid, d.objsubid) = (member.objid, member.classid, 0)
        LEFT JOIN pg_proc AS p ON p.oid = d.objoid AND d.classoid = 'pg_proc'::regclass
        WHERE member.refclassid = 'pg_namespace'::regclass AND member.refobjid = 'stint'::regnamespace
    )
    SELECT g.role_id, 'USAGE ON SCHEMA stint', has_schema_privilege(g.role_id, 'stint', 'USAGE') FROM grantees AS g
    UNION
    SELECT g.role_id, 'SELECT ON stint._migrations', has_table_privilege(g.role_id, 'stint._migrations', 'SELECT')
    FROM grantees AS g
    UNION
    SELECT g.role_id, 'EXECUTE ON FUNCTION ' || o.id::regprocedure, has_function_privilege(g.role_id, o.id, 'EXECUTE')
    FROM grantees AS g JOIN objects AS o ON o.is_function AND o.accesses && g.accesses
    UNION
    SELECT g.role_id, 'SELECT ON ' || o.id::regclass, has_table_privilege(g.role_id, o.id, 'SELECT')
    FROM grantees AS g JOIN objects AS o ON NOT o.is_function AND o.accesses && g.accesses;
END
$$;

COMMENT ON FUNCTION stint._due_grants IS 'Each privilege that a role''s access allows, and whether the role has it.';
