CREATE OR REPLACE FUNCTION stint._rescue_job(job_id bigint, token bigint, seen_until timestamptz)
RETURNS TABLE (id bigint, queue text, attempt integer, correlation_id text, worker text, answer text, reason text)
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    j stint.jobs;
BEGIN
    -- Not if it has been acknowledged or renewed since, or is being so now.
    SELECT * INTO j FROM stint.jobs AS l
    WHERE l.id = job_id AND l._lease_token = token AND l.leased_until = seen_until FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    id := j.id;
    queue := j.queue;
    attempt := j.attempts + 1;
    correlation_id := coalesce(j.correlation_id, j.id::text);
    worker := (SELECT w.name FROM stint.workers AS w WHERE w.id = j.worker_id);
    reason := CASE WHEN j._guarantee = 'm' THEN 'outcome_unknown' WHEN j.crashes + 1 >= 5 THEN 'crashed' END;
    answer := stint._end_attempt(j, stint._excuse_restart(j, jsonb_build_object(
        'kind', 'crash', 'error', 'lease lost: the worker died, froze or was cut off from the database',
        'charge', CASE WHEN j._guarantee = 'm' THEN 'attempt' ELSE 'crash' END,
        'may_have_sent', j._guarantee <> 't', 'reason', reason)), worker);
    reason := CASE WHEN answer = 'dead' THEN reason END;
    PERFORM pg_notify('stint', '');
    RETURN NEXT;
END
$$;

COMMENT ON FUNCTION stint._rescue_job IS
    'Ends one lost lease as its guarantee says. Returns no row if the lease is not as it was seen.';
