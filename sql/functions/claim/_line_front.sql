-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._line_front(of_queue text, key text, now timestamptz)
RETURNS TABLE (id bigint, tid tid, parked boolean)
LANGUAGE sql STABLE
AS $$
    SELECT j.id, j.ctid, j._parked FROM stint.jobs AS j
    WHERE j.queue = of_queue AND j.ordering_key = key
      AND (j._head OR j._parked OR j._guarantee IS NOT NULL OR j.run_at <= now)
      AND (SELECT true FROM stint.dead_letters AS d
           WHERE d.queue = of_queue AND d.ordering_key = key AND d.holds_line LIMIT 1) IS NULL
      AND (SELECT true FROM stint._waiting_jobs AS w
           WHERE w.queue = of_queue AND w.ordering_key = key AND w._head LIMIT 1) IS NULL
    ORDER BY j._head DESC, j.id LIMIT 1
$$;

COMMENT ON FUNCTION stint._line_front IS
    'The job that has an ordering key''s turn: one that has started, else the lowest id that is due or has been '
    'tried. No row while a dead letter or a waiting flow holds the line.';
