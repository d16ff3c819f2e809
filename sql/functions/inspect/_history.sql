-- Nothing samples a queue's backlog, so that it is known also for times when no worker ran. The
-- backlog at a past moment is the attempts that were due by then and had not ended: those still in
-- stint.jobs, and those that the statistics show ending later.
CREATE OR REPLACE FUNCTION stint._history(of_queue text, step interval, steps integer) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    most CONSTANT integer := 20000;
    now timestamptz := statement_timestamp();
    latest timestamptz := date_bin(step, now, 'epoch');
    earliest timestamptz := latest - (steps - 1) * step;
    source text := CASE WHEN step < interval '1 hour' THEN 'minute' ELSE 'hour' END;
    share double precision := stint._sample_share('stint.jobs');
    lanes smallint[] := stint._lanes(of_queue);
BEGIN
    RETURN (
        WITH counted AS MATERIALIZED (
            (SELECT j.run_at, j.created_at, j.attempts, true AS counts FROM stint.jobs AS j
             WHERE j.queue = of_queue AND j._lane = ANY (lanes) AND j.run_at <= now AND NOT j._parked)
            UNION ALL
            (SELECT j.run_at, j.created_at, j.attempts, j._parked FROM stint.jobs AS j
             WHERE j.queue = of_queue AND j.ordering_key IS NOT NULL)
            LIMIT most + 1
        ), too_many AS (
            SELECT count(*) > most AS yes FROM counted
        ), live AS MATERIALIZED (
            SELECT date_bin(step, greatest(j.run_at, j.created_at, earliest - step), 'epoch') AS at,
                   sum(j.weight) AS due, sum(j.weight) FILTER (WHERE j.attempts = 0) AS arrived
            FROM (SELECT c.run_at, c.created_at, c.attempts, 1 AS weight FROM counted AS c
                  WHERE c.counts AND NOT (SELECT t.yes FROM too_many AS t)
                  UNION ALL
                  SELECT j.run_at, j.created_at, j.attempts, 1 / share
                  FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
                  WHERE j.queue = of_queue AND j.run_at <= now AND (SELECT t.yes FROM too_many AS t)) AS j
            GROUP BY 1
        ), ended AS MATERIALIZED (
            SELECT date_bin(step, s.at, 'epoch') AS at, sum(s.arrived) AS arrived,
                   sum(s.succeeded) AS succeeded, sum(s.retried) AS retried,
                   sum(s.died) AS died, sum(s.leases_lost) AS leases_lost,
                   sum(s.succeeded + s.retried + s.died + s.discarded + s.expired + s.cancelled
                       - s.arrived - s.due_again) AS drained,
                   stint._percentiles(array_agg(s.wait)) AS wait, stint._percentiles(array_agg(s.run)) AS run
            FROM (SELECT l.at, l.arrived, l.due_again, l.expired, l.cancelled, l.succeeded, l.retried, l.died,
                         l.discarded, l.leases_lost, l.wait, l.run
                  FROM stint._statistics AS l WHERE l.period = source AND l.queue = of_queue
                  UNION ALL
                  -- With no worker, these wait to be added.
                  SELECT c.at, c.arrived, c.due_again, c.expired, c.cancelled, 0, 0, 0, 0, 0, NULL, NULL
                  FROM stint._expiry_counts AS c WHERE c.queue = of_queue) AS s
            WHERE s.at >= earliest
            GROUP BY 1
        ), points AS (
            SELECT t.at, round(coalesce(l.arrived, 0) + coalesce(e.arrived, 0))::bigint AS arrived,
                   coalesce(e.succeeded, 0) AS succeeded, coalesce(e.retried, 0) AS retried,
                   coalesce(e.died, 0) AS died,
                   coalesce(e.leases_lost, 0) AS leases_lost,
                   greatest(0, round(coalesce(sum(l.due) OVER (ORDER BY t.at), 0) + coalesce(
                       sum(e.drained) OVER (ORDER BY t.at ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), 0))
                   )::bigint AS backlog,
                   (e.wait).p50 AS wait_p50_seconds, (e.wait).p99 AS wait_p99_seconds,
                   (e.run).p50 AS run_p50_seconds, (e.run).p99 AS run_p99_seconds
            FROM generate_series(earliest - step, latest, step) AS t (at)
            LEFT JOIN live AS l ON l.at = t.at
            LEFT JOIN ended AS e ON e.at = t.at
        )
        SELECT jsonb_build_object(
            'queue', of_queue, 'step_seconds', date_part('epoch', step), 'until', now,
            'estimated', share < 1 AND (SELECT t.yes FROM too_many AS t), 'points', jsonb_agg(p ORDER BY p.at))
        FROM points AS p WHERE p.at >= earliest);
END
$$;

COMMENT ON FUNCTION stint._history IS
    'A queue''s recent past in equal steps, the last of which is under way. Access: reader.';
