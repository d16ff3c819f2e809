-- A note that a lock has put off may stay so for minutes, and counts only for its own job's queue.
CREATE OR REPLACE FUNCTION stint._waits_busy(queues text[], now timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT true FROM stint._waiting_jobs AS w WHERE w.queue = ANY (queues) LIMIT 1) IS NOT NULL AND EXISTS (
        SELECT FROM stint._wait_notes AS n
        WHERE n.due_at <= now + interval '2 seconds' AND CASE
            WHEN n.tries = 0 THEN n.due_at <= now OR n.kind <> 'alarm'
            ELSE (SELECT w.queue FROM stint._waiting_jobs AS w WHERE w.id = n.job_id) = ANY (queues) END);
END
$$;

COMMENT ON FUNCTION stint._waits_busy IS 'Whether a note may be about to release a job of one of these queues.';
