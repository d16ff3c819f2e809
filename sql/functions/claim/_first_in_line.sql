CREATE OR REPLACE FUNCTION stint._first_in_line(queue text, key text, now timestamptz) RETURNS bigint
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT j.id FROM stint.jobs AS j
        WHERE j.queue = queue AND j.ordering_key = key
          AND (j._head OR j._parked OR j._guarantee IS NOT NULL OR j.run_at <= now)
          AND NOT EXISTS (SELECT FROM stint.dead_letters AS d
                          WHERE d.queue = queue AND d.ordering_key = key AND d.holds_line)
          AND NOT EXISTS (SELECT FROM stint._waiting_jobs AS w
                          WHERE w.queue = queue AND w.ordering_key = key AND w._head)
        ORDER BY j._head DESC, j.id LIMIT 1);
END
$$;

COMMENT ON FUNCTION stint._first_in_line IS
    'The job that has an ordering key''s turn: one that has started, else the lowest id that is due or has been '
    'tried. Null while a dead letter or a suspended job holds the line.';
