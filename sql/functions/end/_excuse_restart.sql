-- A restart or a failover ends every connection at once, which says nothing about any one job, so it is not counted
-- as a crash. But a job may be what brings the server down, so an attempt is excused five times and no more.
--
-- When one backend dies and Postgres recovers by itself, the postmaster's start time does not change. Some session
-- caused that, so it counts as a crash from the first time.
CREATE OR REPLACE FUNCTION stint._excuse_restart(j stint.jobs, verdict jsonb) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    began timestamptz := clock_timestamp() - (verdict -> 'age_us')::bigint * interval '1 microsecond';
BEGIN
    IF verdict ->> 'charge' = 'crash'
       AND EXISTS (
           SELECT FROM stint.workers AS w
           WHERE w.id = j.worker_id
             AND (w._server_started_at <> pg_postmaster_start_time()
                  -- For a moment afterwards a pool still lends out the connections that it lost.
                  OR coalesce(began, w.seen_at) < w._restart_seen_at + interval '2 seconds'))
       AND (SELECT count(*) < 5 FROM jsonb_array_elements(j.errors) AS e
            WHERE e @> jsonb_build_object('kind', 'restart', 'attempt', j.attempts + 1))
    THEN
        RETURN verdict - 'charge' - 'reason' || jsonb_build_object(
            'kind', 'restart', 'error', 'the database restarted or failed over: ' || (verdict ->> 'error'));
    END IF;
    RETURN verdict;
END
$$;

COMMENT ON FUNCTION stint._excuse_restart IS
    'A verdict for stint._end_attempt, without its charge if the crash was the database''s restart or failover.';
