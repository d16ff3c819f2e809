-- Most queues have no floor and nothing that holds a line. The subqueries that name no key find that out once for all
-- the lines of a statement.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._line_front(of_queue text, key text, now timestamptz)
RETURNS TABLE (id bigint, tid tid, parked boolean)
LANGUAGE sql STABLE
AS $$
    SELECT j.id, j.tid, j._parked
    FROM (SELECT coalesce(CASE WHEN (SELECT true FROM stint._floors AS f WHERE f.queue = of_queue LIMIT 1)
                          THEN (SELECT f.id FROM stint._floor(of_queue, key) AS f WHERE f.until > now) END, 0) AS id
          WHERE (SELECT true FROM stint._held_lines(of_queue) LIMIT 1) IS NULL
             OR (SELECT true FROM stint._held_lines(of_queue) AS h WHERE h.key = _line_front.key LIMIT 1) IS NULL
          OFFSET 0) AS floor,
    LATERAL (SELECT * FROM stint._line_from(of_queue, key, true, floor.id)
             UNION ALL
             SELECT * FROM stint._line_from(of_queue, key, false, floor.id) AS l
             WHERE l._parked OR l._guarantee IS NOT NULL OR l.run_at <= now
             LIMIT 1) AS j
$$;

COMMENT ON FUNCTION stint._line_front IS
    'The job that has an ordering key''s turn: one that has started, else the lowest id that is due or has been '
    'tried. No row while a dead letter or a waiting flow holds the line.';
