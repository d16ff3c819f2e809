-- Reads a bounded number of rows, however many jobs there are. Each queue's jobs are counted along
-- four index ranges, so that a million scheduled jobs leave the count of five ready ones
-- exact. Where a range is longer than the bound, a sample of the table's pages gives an estimate.
--
-- A job is due from its run_at, or from its enqueue if that was later.
CREATE OR REPLACE FUNCTION stint._count_live(now timestamptz, since timestamptz)
RETURNS TABLE (
    queue text, ready bigint, in_line bigint, scheduled bigint, running bigint, arrived bigint,
    oldest_due_at timestamptz, largest_payload integer, suspect_ids bigint[], estimated text[]
)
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
    share double precision := stint._sample_share('stint.jobs');
    names text[];
    most integer;
BEGIN
    names := ARRAY(
        WITH RECURSIVE found AS (
            (SELECT j.queue FROM stint.jobs AS j WHERE NOT j._parked ORDER BY j.queue LIMIT 1)
            UNION ALL
            SELECT (SELECT j.queue FROM stint.jobs AS j
                    WHERE NOT j._parked AND j.queue > f.queue ORDER BY j.queue LIMIT 1)
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue IS NOT NULL
        UNION
        SELECT q.name FROM stint.queues AS q);
    -- The queues that are not short share one allowance of rows.
    SELECT greatest(100, 20000 / greatest(count(*), 2)) INTO most FROM unnest(names) AS n
    WHERE (SELECT true FROM stint.jobs AS j WHERE j.queue = n AND NOT j._parked OFFSET 100 LIMIT 1)
       OR (SELECT true FROM stint.jobs AS j WHERE j.queue = n AND j.ordering_key IS NOT NULL OFFSET 100 LIMIT 1);

    RETURN QUERY
    WITH counted AS MATERIALIZED (
        SELECT n.queue, due.jobs AS due, due.running, due.jobs > most AS more_due,
               future.jobs AS scheduled, future.jobs > most AS more_scheduled,
               greatest(due.arrived, recent.arrived) + lines.arrived AS arrived,
               greatest(due.arrived, recent.jobs, lines.jobs) > most AS more_arrived,
               lines.parked, lines.jobs > most AS more_parked,
               least(due.oldest, heads.oldest, lines.oldest) AS oldest,
               greatest(due.bytes, future.bytes, recent.bytes, lines.bytes) AS bytes,
               due.suspects || future.suspects || lines.suspects AS suspects
        FROM unnest(names) AS n (queue), stint._lanes(n.queue) AS l (lanes),
        LATERAL (
            SELECT count(*) AS jobs, count(j.leased_until) AS running, max(j._bytes) AS bytes,
                   count(*) FILTER (WHERE j.attempts = 0 AND j.due_at >= since) AS arrived,
                   min(j.due_at) FILTER (WHERE j.leased_until IS NULL) AS oldest,
                   array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j.leased_until, j._bytes, j.attempts,
                         greatest(j.run_at, j.created_at) AS due_at
                  FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j._lane = ANY (l.lanes) AND j.run_at <= now AND NOT j._parked
                  LIMIT most + 1) AS j) AS due,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j._bytes FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j._lane = ANY (l.lanes) AND j.run_at > now AND NOT j._parked
                  LIMIT most + 1) AS j) AS future,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, count(*) FILTER (WHERE j.attempts = 0) AS arrived
            FROM (SELECT j._bytes, j.attempts FROM stint.jobs AS j
                  WHERE due.jobs > most AND due.arrived <= most
                    AND j.queue = n.queue AND j._lane = ANY (l.lanes)
                    AND j.run_at BETWEEN since AND now AND NOT j._parked
                  LIMIT most + 1) AS j) AS recent,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, count(*) FILTER (WHERE j._parked) AS parked,
                   count(*) FILTER (WHERE j._parked AND j.attempts = 0 AND j.due_at >= since) AS arrived,
                   min(j.due_at) FILTER (WHERE j._parked) AS oldest,
                   array_agg(j.id) FILTER (WHERE j._parked AND j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j._parked, j._bytes, j.attempts, greatest(j.run_at, j.created_at) AS due_at
                  FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j.ordering_key IS NOT NULL LIMIT most + 1) AS j) AS lines,
        LATERAL (
            SELECT min((SELECT greatest(j.run_at, j.created_at) FROM stint.jobs AS j
                        WHERE j.queue = n.queue AND j._lane = lane AND j.run_at <= now
                          AND NOT j._parked AND j.leased_until IS NULL
                        ORDER BY j.run_at LIMIT 1)) AS oldest
            FROM unnest(l.lanes) AS lane WHERE due.jobs > most) AS heads
    ), sampled AS MATERIALIZED (
        -- The same pages each time: they stay in the cache, and an estimate moves only when the jobs do.
        SELECT j.queue, count(*) FILTER (WHERE j.run_at <= now AND NOT j._parked) / share AS due,
               count(*) FILTER (WHERE j.run_at > now AND NOT j._parked) / share AS scheduled,
               count(*) FILTER (WHERE j._parked) / share AS parked, count(j.leased_until) AS running,
               count(*) FILTER (WHERE j.attempts = 0 AND j.run_at <= now AND greatest(j.run_at, j.created_at) >= since)
                   / share AS arrived,
               min(greatest(j.run_at, j.created_at))
                   FILTER (WHERE j.run_at <= now AND j.leased_until IS NULL) AS oldest,
               max(j._bytes) AS bytes, array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
        FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE EXISTS (SELECT FROM counted AS c WHERE c.more_due OR c.more_scheduled OR c.more_parked)
        GROUP BY j.queue
    )
    SELECT c.queue, greatest(e.due - e.running, 0) + e.parked, e.parked, e.scheduled, e.running, e.arrived,
           least(c.oldest, s.oldest), greatest(c.bytes, s.bytes),
           ARRAY(SELECT unnest(c.suspects) UNION SELECT unnest(s.suspects) ORDER BY 1),
           CASE WHEN share = 1 THEN '{}' ELSE array_remove(ARRAY[
               CASE WHEN c.more_due OR c.more_parked THEN 'ready' END, CASE WHEN c.more_parked THEN 'in_line' END,
               CASE WHEN c.more_scheduled THEN 'scheduled' END, CASE WHEN c.more_due THEN 'running' END,
               CASE WHEN c.more_arrived THEN 'in_per_minute' END,
               -- Suspects are too few to estimate. The count is of those that were read.
               CASE WHEN (c.more_due OR c.more_scheduled OR c.more_parked)
                    AND coalesce(c.suspects, s.suspects) IS NOT NULL
                    THEN 'suspects' END], NULL) END
    FROM counted AS c
    LEFT JOIN sampled AS s ON s.queue = c.queue,
    LATERAL (
        SELECT greatest(c.due, CASE WHEN c.more_due THEN s.due END)::bigint AS due,
               greatest(c.scheduled, CASE WHEN c.more_scheduled THEN s.scheduled END)::bigint AS scheduled,
               greatest(c.parked, CASE WHEN c.more_parked THEN s.parked END)::bigint AS parked,
               greatest(c.arrived, CASE WHEN c.more_arrived OR share = 1 THEN s.arrived END)::bigint AS arrived,
               -- Leases are too few to sample. Most are at the head of a lane, and workers report the rest.
               greatest(c.running, s.running, CASE WHEN c.more_due AND share < 1 THEN (
                   SELECT sum((w.running -> c.queue)::integer) FROM stint.workers AS w
                   WHERE w.expires_at > now) END) AS running) AS e;
END
$$;

COMMENT ON FUNCTION stint._count_live IS
    'Counts or estimates each queue''s live jobs, for stint.queue_status. Access: reader.';
