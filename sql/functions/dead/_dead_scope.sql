CREATE OR REPLACE FUNCTION stint._dead_scope(
    filter jsonb, most integer, force boolean, for_replay boolean DEFAULT false
) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (
        WITH letters AS MATERIALIZED (
            SELECT d.id, d.queue, d.reason, d.died_at, stint._needs_force(d.reason) AS in_doubt,
                   stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason) AS may_have_sent,
                   stint._replay_conflicts(d.id, d.queue, d.ordering_key, d.debounce_key, d._extras, d._tracked)
                       AS conflicts
            FROM stint._dead_matching(filter) AS d WHERE NOT (for_replay AND d.reason = 'undone')
        ), matching AS NOT MATERIALIZED (
            SELECT l.*, force OR NOT (l.in_doubt OR for_replay AND l.conflicts <> '{}') AS allowed FROM letters AS l
        ), taken AS MATERIALIZED (
            SELECT * FROM matching AS m WHERE m.allowed ORDER BY m.id LIMIT most
        ), groups AS (
            SELECT t.queue, t.reason, count(*) AS count, count(*) FILTER (WHERE t.may_have_sent) AS possible_duplicates,
                   min(t.died_at) AS oldest, max(t.died_at) AS newest, q.guarantee, q.paused,
                   (SELECT count(*) FROM stint.workers AS w
                    WHERE t.queue = ANY (w.queues) AND w.expires_at > clock_timestamp()) AS workers,
                   json_build_object(
                       'followed_up', count(*) FILTER (WHERE 'followed_up' = ANY (t.conflicts)),
                       'overtaken', count(*) FILTER (WHERE 'overtaken' = ANY (t.conflicts)),
                       'superseded', count(*) FILTER (WHERE 'superseded' = ANY (t.conflicts)),
                       'untracked', count(*) FILTER (WHERE 'untracked' = ANY (t.conflicts))) AS conflicts
            FROM taken AS t LEFT JOIN stint.queues AS q ON q.name = t.queue
            GROUP BY t.queue, t.reason, q.guarantee, q.paused
        )
        SELECT json_build_object(
            'ids', (SELECT json_agg(t.id ORDER BY t.id) FROM taken AS t),
            'count', (SELECT count(*) FROM taken),
            'left_out', (SELECT count(*) FROM matching AS m WHERE NOT m.allowed),
            'left_out_in_doubt', (SELECT count(*) FROM matching AS m WHERE NOT m.allowed AND m.in_doubt),
            'left_out_conflicts', (
                SELECT json_object_agg(c.name, c.count)
                FROM (SELECT name, count(*) FROM matching AS m, unnest(m.conflicts) AS name
                      WHERE for_replay AND NOT m.allowed GROUP BY 1) AS c),
            'over_limit', (SELECT count(*) FROM matching AS m WHERE m.allowed) - (SELECT count(*) FROM taken),
            'newest', (SELECT max(g.newest) FROM groups AS g),
            'groups', (SELECT coalesce(json_agg(g ORDER BY g.queue, g.reason), '[]') FROM groups AS g)));
END
$$;

COMMENT ON FUNCTION stint._dead_scope IS
    'The ids that a replay or discard of a filter would take, and what they are, from one snapshot. Access: reader.';
