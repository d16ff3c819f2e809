CREATE OR REPLACE FUNCTION stint._dead_causes(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(c), '[]') FROM (
            SELECT d.queue, d.reason, d._cause AS cause, count(*) AS count,
                   min(d.died_at) AS oldest, max(d.died_at) AS newest, min(d.id) AS example_id
            FROM stint._dead_matching(filter) AS d
            GROUP BY 1, 2, 3 ORDER BY count(*) DESC, min(d.id) LIMIT most) AS c);
END
$$;

COMMENT ON FUNCTION stint._dead_causes IS
    'The dead letters that a filter selects, grouped by queue, reason and cause, largest group first. Access: reader.';
