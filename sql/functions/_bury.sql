CREATE OR REPLACE FUNCTION stint._bury(j stint.jobs, why text, by_worker text, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    error text := coalesce(j.errors -> -1 ->> 'error', '');
    correlation text := coalesce(j.correlation_id, j.id::text);
    settings stint.queues;
    holds boolean;
    follow_up_job bigint;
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

    IF num_nonnulls(j.ordering_key, j.debounce_key) > 0 THEN
        INSERT INTO stint._dead_keys (job_id, overtakes, queue, key)
        SELECT j.id, false, j.queue, unnest(stint._order_keys(j.ordering_key, j.debounce_key, j._extras ->> 'topic'))
        UNION ALL
        SELECT * FROM stint._overtakes(j.id, j.queue, j.ordering_key, j.debounce_key, j.metadata)
        WHERE stint._needs_force(why)
        ON CONFLICT DO NOTHING;
    END IF;
    IF j.ordering_key IS NOT NULL THEN
        -- An empty key is for stint._release_lines.
        INSERT INTO stint._turns (queue, ordering_key) VALUES (j.queue, CASE WHEN holds THEN '' ELSE j.ordering_key END);
    END IF;
    -- An unrecorded job had its effect, so there is nothing to make up for.
    IF settings.on_dead IS NOT NULL AND NOT j._follow_up AND why <> 'unrecorded' THEN
        follow_up_job := stint._insert_job(
            settings.on_dead, jsonb_build_object('job_id', j.id, 'queue', j.queue, 'reason', why, 'last_error', error),
            correlation, follow_up => true);
        INSERT INTO stint._follow_ups (job_id, follow_up_id, queue) VALUES (j.id, follow_up_job, j.queue)
        ON CONFLICT (job_id) DO UPDATE SET follow_up_id = excluded.follow_up_id, succeeded_at = NULL;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._bury IS 'Makes a dead letter of a job that the caller has deleted.';
