-- Bounded in the same way as stint._count_live.
CREATE OR REPLACE FUNCTION stint._count_dead()
RETURNS TABLE (queue text, dead bigint, holds_line boolean, estimated boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    share double precision := stint._sample_share('stint.dead_letters');
    names text[];
    most integer;
BEGIN
    names := ARRAY(
        WITH RECURSIVE found AS (
            (SELECT d.queue FROM stint.dead_letters AS d ORDER BY d.queue LIMIT 1)
            UNION ALL
            SELECT (SELECT d.queue FROM stint.dead_letters AS d WHERE d.queue > f.queue ORDER BY d.queue LIMIT 1)
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue IS NOT NULL);
    SELECT greatest(100, 100000 / greatest(count(*), 1)) INTO most FROM unnest(names) AS n
    WHERE (SELECT true FROM stint.dead_letters AS d WHERE d.queue = n OFFSET 100 LIMIT 1);

    RETURN QUERY
    WITH counted AS MATERIALIZED (
        SELECT n.queue,
               (SELECT count(*)
                FROM (SELECT FROM stint.dead_letters AS d WHERE d.queue = n.queue LIMIT most + 1) AS d) AS dead
        FROM unnest(names) AS n (queue)
    ), sampled AS MATERIALIZED (
        SELECT d.queue, count(*) / share AS dead
        FROM stint.dead_letters AS d TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE EXISTS (SELECT FROM counted AS c WHERE c.dead > most)
        GROUP BY d.queue
    )
    SELECT c.queue, greatest(c.dead, CASE WHEN c.dead > most THEN s.dead END)::bigint,
           coalesce((SELECT true FROM stint.dead_letters AS d WHERE d.queue = c.queue AND d.holds_line
                     ORDER BY d.ordering_key LIMIT 1), false),
           c.dead > most AND share < 1
    FROM counted AS c LEFT JOIN sampled AS s ON s.queue = c.queue;
END
$$;

COMMENT ON FUNCTION stint._count_dead IS
    'Counts or estimates each queue''s dead letters, for stint.queue_status. Access: reader.';
