CREATE OR REPLACE FUNCTION stint._bury(j stint.jobs, why text, by_worker text, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    error text := coalesce(j.errors -> -1 ->> 'error', '');
    correlation text := coalesce(j.correlation_id, j.id::text);
    settings stint.queues;
    holds boolean;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = j.queue;
    holds := j.ordering_key IS NOT NULL AND coalesce(settings.hold_on_dead, false);

    INSERT INTO stint.dead_letters (
            id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate, result, died_at, run_at,
            created_at, worker, producer, priority, max_attempts, idempotency_key, correlation_id, metadata, ordering_key,
            tenant, debounce_key, checkpoint, holds_line, _lease_token, _guarantee, _follow_up, _cause, _extras)
    VALUES (j.id, j.queue, j.payload, why, error, coalesce(j.errors, '[]'), j.attempts, j.crashes, j.possible_duplicate,
            job_result, clock_timestamp(), j.run_at, j.created_at, by_worker, j.producer, j.priority, j.max_attempts,
            j.idempotency_key, correlation, j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.checkpoint, holds,
            j._lease_token, j._guarantee, j._follow_up, stint._cause(error), j._extras);

    IF j.ordering_key IS NOT NULL AND NOT holds THEN
        INSERT INTO stint._turns (queue, ordering_key) VALUES (j.queue, j.ordering_key);
    END IF;
    IF settings.on_dead IS NOT NULL AND NOT j._follow_up THEN
        PERFORM stint._insert_job(
            settings.on_dead, jsonb_build_object('job_id', j.id, 'queue', j.queue, 'reason', why, 'last_error', error),
            correlation, follow_up => true);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._bury IS 'Makes a dead letter of a job that the caller has deleted.';
