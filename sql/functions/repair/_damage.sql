-- What a restore, a schema-only dump, a cut-over by logical replication or a move to Citus leaves wrong.
-- Only a thorough look reports what does no harm yet.
CREATE OR REPLACE FUNCTION stint._damage(thorough boolean) RETURNS TABLE (kind text, detail text)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT 'grants', 'the functions are open to PUBLIC'
    WHERE EXISTS (SELECT FROM pg_proc AS p
                  WHERE p.pronamespace = 'stint'::regnamespace AND has_function_privilege('public', p.oid, 'EXECUTE'))
    UNION ALL
    (SELECT 'grants', format('role "%s" lacks privileges that stint.grant_access gave it', pg_get_userbyid(g.role_id))
     FROM stint._due_grants() AS g WHERE NOT g.held GROUP BY g.role_id ORDER BY 2)
    UNION ALL
    (SELECT DISTINCT 'grants', format('role "%s" was renamed, dropped or restored since it was recorded', g.recorded_as)
     FROM stint._grantees() AS g WHERE thorough AND g.stale ORDER BY 2)
    UNION ALL
    SELECT 'ids', format('the sequence %s is at %s, and id %s is in use', s.sequence, s.next_id, s.highest)
    FROM stint._sequences_behind() AS s
    UNION ALL
    SELECT 'ids', format('some ids belong to two jobs, such as %s', min(r.id))
    FROM stint._reused_ids(CASE WHEN thorough THEN 10000 ELSE 500 END) AS r (id) HAVING count(*) > 0
    UNION ALL
    SELECT 'data', 'max_depth is not enforced, since the sequence stint._depth_limited was not copied'
    WHERE pg_sequence_last_value('stint._depth_limited') IS NULL
      AND EXISTS (SELECT FROM stint.queues AS q WHERE q.max_depth IS NOT NULL)
    UNION ALL
    SELECT 'data', 'the schema was loaded without the rows that it starts with'
    WHERE NOT EXISTS (SELECT FROM stint._chores AS c WHERE c.name = 'rescue')
    UNION ALL
    SELECT 'citus', 'Citus has not been told to commit a write to one shard together with its job'
    WHERE stint._lacks_two_phase();
END
$$;

COMMENT ON FUNCTION stint._damage IS 'What stint._repair would put right. Access: producer, reader.';
