CREATE OR REPLACE FUNCTION stint._finish(j stint.jobs, new_state text, by_worker text, job_result jsonb DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF j._extras @> '{"flow": true}' AND new_state <> 'succeeded' THEN
        IF stint._begin_undo(j, jsonb_build_object('state', new_state, 'worker', by_worker)) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO stint.finished_jobs (
        id, run_at, created_at, finished_at, _lease_token, attempts, crashes, priority, possible_duplicate,
        state, queue, payload, result, worker, producer, max_attempts, idempotency_key, correlation_id, metadata,
        ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
    VALUES (
        j.id, j.run_at, j.created_at, clock_timestamp(), j._lease_token, j.attempts, j.crashes, j.priority,
        j.possible_duplicate, new_state, j.queue, j.payload, job_result, by_worker, j.producer, j.max_attempts,
        j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors,
        j.checkpoint, j.options, j._extras);
    PERFORM stint._on_end(ARRAY[j.id]);
END
$$;

COMMENT ON FUNCTION stint._finish IS
    'Records the end of a job that was not acknowledged, or first has a flow undone. '
    'The caller has deleted it from where it was.';
