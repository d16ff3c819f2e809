CREATE OR REPLACE FUNCTION stint._list_steps(of_flow bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
SET jit = off
AS $$
BEGIN
    RETURN (
        WITH unfinished AS (
            SELECT c.step, count(*) FILTER (WHERE c.state = 'live') AS live,
                   count(*) FILTER (WHERE c.state = 'dead') AS dead,
                   min(c.child_id) FILTER (WHERE c.state = 'dead') AS dead_id
            FROM stint._children AS c
            WHERE c.state IN ('live', 'dead') AND c.flow_id = of_flow AND c.n > 0 GROUP BY c.step
        )
        SELECT coalesce(jsonb_agg((SELECT jsonb_object_agg(f.key, f.value)
                                   FROM jsonb_each(to_jsonb(s) || coalesce(to_jsonb(u), '{}')) AS f
                                   WHERE f.value <> 'null') ORDER BY s.seq), '[]')
        FROM stint.steps AS s LEFT JOIN unfinished AS u ON u.step = s.seq WHERE s.job_id = of_flow);
END
$$;

COMMENT ON FUNCTION stint._list_steps IS
    'A flow''s rows of stint.steps as JSON, each with its unfinished children counted. Access: producer, reader.';
