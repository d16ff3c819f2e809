CREATE OR REPLACE FUNCTION stint._search_jobs(
    term text, term_id bigint, of_queue text, of_state text, before_id bigint, most integer
) RETURNS TABLE (id bigint, at timestamptz)
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT m.id, NULL::timestamptz
    FROM (SELECT DISTINCT u.id FROM (
              SELECT j.id, j.queue FROM stint.all_jobs AS j WHERE j.id = term_id
              UNION SELECT o.job_id, o.queue FROM stint._outcomes AS o WHERE o.job_id = term_id
              UNION SELECT k.id, k.queue FROM stint._jobs_with_key(stint._queue_names(), term) AS k
              UNION SELECT j.id, j.queue FROM stint._live_jobs AS j WHERE j.correlation_id = term
              UNION SELECT d.id, d.queue FROM stint.dead_letters AS d WHERE d.correlation_id = term
              UNION SELECT f.id, f.queue FROM stint.finished_jobs AS f WHERE f.correlation_id = term) AS u
          WHERE (before_id IS NULL OR u.id < before_id) AND of_queue IN ('', u.queue)
          ORDER BY u.id DESC OFFSET 0) AS m
    WHERE of_state = '' OR stint._state(m.id) = of_state
    ORDER BY m.id DESC LIMIT most;
END
$$;

COMMENT ON FUNCTION stint._search_jobs IS 'The jobs with an id, a key or a correlation id, highest id first.';
