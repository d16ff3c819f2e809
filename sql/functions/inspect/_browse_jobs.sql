-- Each queue, or each lane, gives one page from its own range of an index, and those are merged.
-- Only running and parked jobs have no such range: an index on either would slow every claim.
CREATE OR REPLACE FUNCTION stint._browse_jobs(
    of_queue text, of_state text, after_at timestamptz, after_id bigint, most integer
) RETURNS TABLE (id bigint, at timestamptz)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := statement_timestamp();
    names text[] := CASE WHEN of_queue = '' THEN stint._queue_names() ELSE ARRAY[of_queue] END;
    rising boolean := stint._is_live(of_state);
    from_at timestamptz := coalesce(after_at, CASE WHEN rising THEN '-infinity' ELSE 'infinity' END::timestamptz);
BEGIN
    IF of_state = 'running' THEN
        PERFORM set_config('enable_seqscan', 'on', true);
        RETURN QUERY
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE j.leased_until IS NOT NULL AND NOT j._parked AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) > (from_at, after_id)
        ORDER BY 2, 1 LIMIT most;
    ELSIF of_state = 'waiting' THEN
        RETURN QUERY
        SELECT j.id, j.run_at FROM unnest(names) AS n (queue), LATERAL (
            SELECT j.id, j.run_at FROM stint._waiting_jobs AS j
            WHERE j.queue = n.queue AND j.run_at >= from_at AND (j.run_at, j.id) > (from_at, after_id)
            ORDER BY j.run_at, j.id LIMIT most) AS j
        ORDER BY 2, 1 LIMIT most;
    ELSIF rising THEN
        RETURN QUERY
        SELECT j.id, j.run_at FROM unnest(names) AS n (queue), unnest(stint._lanes(n.queue)) AS l (lane), LATERAL (
            SELECT j.id, j.run_at FROM stint.jobs AS j
            WHERE j.queue = n.queue AND j._lane = l.lane AND NOT j._parked AND j.leased_until IS NULL
              AND j.run_at >= from_at AND (j.run_at, j.id) > (from_at, after_id)
              AND CASE WHEN of_state = 'ready' THEN j.run_at <= now ELSE j.run_at > now END
            ORDER BY j.run_at, j.id LIMIT most) AS j
        UNION ALL
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE of_state = 'ready' AND j._parked AND j.ordering_key IS NOT NULL AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) > (from_at, after_id)
        ORDER BY 2, 1 LIMIT most;
    ELSIF of_state NOT IN ('', 'dead', 'succeeded') THEN
        RETURN QUERY
        SELECT u.job_id, NULL::timestamptz FROM unnest(names) AS n (queue), LATERAL (
            SELECT u.job_id FROM stint._unsuccessful AS u
            WHERE u.state = of_state AND u.queue = n.queue AND u.job_id < coalesce(after_id, 9223372036854775807)
            ORDER BY 1 DESC LIMIT most) AS u
        ORDER BY 1 DESC LIMIT most;
    ELSE
        RETURN QUERY
        SELECT j.id, j.at FROM unnest(names) AS n (queue), LATERAL (
            (SELECT f.id, f.finished_at AS at FROM stint.finished_jobs AS f
             WHERE of_state <> 'dead' AND of_state IN ('', f.state) AND f.queue = n.queue
               AND f.finished_at <= from_at AND (f.finished_at, f.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            (SELECT d.id, d.died_at FROM stint.dead_letters AS d
             WHERE of_state IN ('', 'dead') AND d.queue = n.queue
               AND d.died_at <= from_at AND (d.died_at, d.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            (SELECT w.id, w.run_at FROM stint._waiting_jobs AS w
             WHERE of_state = '' AND w.queue = n.queue
               AND w.run_at <= least(from_at, now) AND (w.run_at, w.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            SELECT j.id, j.run_at FROM unnest(stint._lanes(n.queue)) AS l (lane), LATERAL (
                SELECT j.id, j.run_at FROM stint.jobs AS j
                WHERE j.queue = n.queue AND j._lane = l.lane AND NOT j._parked
                  AND j.run_at <= least(from_at, now) AND (j.run_at, j.id) < (from_at, after_id)
                ORDER BY 2 DESC, 1 DESC LIMIT most) AS j
            WHERE of_state = '') AS j
        UNION ALL
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE of_state = '' AND j._parked AND j.ordering_key IS NOT NULL AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) < (from_at, after_id)
        ORDER BY 2 DESC, 1 DESC LIMIT most;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._browse_jobs IS
    'A page of the jobs of a queue and state, where '''' means any, each with the time that it is sorted by.';
