CREATE OR REPLACE FUNCTION stint._bury(j stint.jobs, why text, by_worker text, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    error text := coalesce(j.errors -> -1 ->> 'error', '');
BEGIN
    IF why = 'undone' AND j._extras @> '{"flow": true}' THEN
        IF stint._begin_undo(j, jsonb_build_object('reason', why, 'worker', by_worker)) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO stint.dead_letters (
        id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate, result, died_at, run_at,
        created_at, worker, producer, priority, max_attempts, idempotency_key, correlation_id, metadata, ordering_key,
        tenant, debounce_key, checkpoint, options, _extras, _lease_token, _guarantee, _follow_up, _cause, holds_line)
    VALUES (
        j.id, j.queue, j.payload, why, error, coalesce(j.errors, '[]'), j.attempts, j.crashes, j.possible_duplicate,
        job_result, clock_timestamp(), j.run_at, j.created_at, by_worker, j.producer, j.priority, j.max_attempts,
        j.idempotency_key, coalesce(j.correlation_id, j.id::text), j.metadata, j.ordering_key, j.tenant, j.debounce_key,
        j.checkpoint, j.options, j._extras, j._lease_token, j._guarantee, j._follow_up, stint._cause(error),
        -- A job that died waiting for others may never have joined its line.
        j.ordering_key IS NOT NULL AND (j._head OR why <> 'blocker_lost')
            AND EXISTS (SELECT FROM stint.queues AS q WHERE q.name = j.queue AND q.hold_on_dead));

    IF num_nonnulls(j.ordering_key, j.debounce_key) > 0 THEN
        INSERT INTO stint._dead_keys (job_id, overtakes, queue, key)
        SELECT j.id, false, j.queue, unnest(stint._order_keys(j.ordering_key, j.debounce_key, j._extras ->> 'topic'))
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM stint._on_end(ARRAY[j.id], dead => true);
END
$$;

COMMENT ON FUNCTION stint._bury IS 'Makes a dead letter of a job that the caller has deleted.';
