CREATE OR REPLACE FUNCTION stint._finish(j stint.jobs, new_state text, by_worker text, job_result jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO stint.finished_jobs (
            id, run_at, created_at, finished_at, started_at, _lease_token, attempts, crashes, priority, possible_duplicate,
            state, queue, payload, result, worker, producer, max_attempts, idempotency_key, correlation_id, metadata,
            ordering_key, tenant, debounce_key, errors, checkpoint)
    VALUES (j.id, j.run_at, j.created_at, clock_timestamp(), NULL, j._lease_token, j.attempts, j.crashes,
            j.priority, j.possible_duplicate, new_state, j.queue, j.payload, job_result, by_worker, j.producer, j.max_attempts,
            j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint);
    -- A job that did nothing may be enqueued again. One that may have been sent must not be.
    IF new_state <> 'succeeded' AND j.idempotency_key IS NOT NULL AND NOT j.possible_duplicate THEN
        PERFORM stint._free_key(j.queue, j.idempotency_key, j.id);
    END IF;
    IF new_state = 'succeeded' OR j.possible_duplicate THEN
        INSERT INTO stint._dead_keys
        SELECT * FROM stint._overtakes(j.id, j.queue, j.ordering_key, j.debounce_key, j.metadata)
        WHERE num_nonnulls(j.ordering_key, j.debounce_key) > 0
        ON CONFLICT DO NOTHING;
    ELSIF j._follow_up THEN
        DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
            SELECT l.job_id FROM stint._follow_ups AS l WHERE l.follow_up_id = j.id FOR UPDATE SKIP LOCKED));
    END IF;
    IF j.ordering_key IS NOT NULL THEN
        INSERT INTO stint._turns (queue, ordering_key) VALUES (j.queue, j.ordering_key);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._finish IS 'Records the end of a job that was not acknowledged. The caller has deleted it from where it was.';
