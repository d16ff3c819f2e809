CREATE OR REPLACE FUNCTION stint._replace_payload(
    settings stint.queues, of_queue text, slot text,
    new_payload jsonb, new_run_at timestamptz, new_metadata jsonb, new_tenant text
) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    job record;
    bound timestamptz;
BEGIN
    SELECT j.id, j.run_at, j.created_at, j.ordering_key, j.tenant, j.debounce_key, j._extras,
           coalesce((j._extras ->> 'first_run_at')::timestamptz, j.run_at) AS first_run_at
    INTO STRICT job FROM stint.jobs AS j WHERE j.queue = of_queue AND j._open_debounce = slot;
    IF settings.max_debounce IS NOT NULL THEN
        bound := greatest(job.first_run_at, job.created_at + settings.max_debounce);
    END IF;

    -- Producers that follow one another would keep the row locked, and claims skip it. So a job that
    -- has reached its bound, and could start, is left to the workers.
    IF greatest(bound, job.run_at) <= now AND bound IS NOT NULL AND NOT settings.paused THEN
        IF EXISTS (SELECT FROM stint.workers AS w WHERE of_queue = ANY (w.queues) AND w.expires_at > now)
           AND NOT stint._behind_rival(job.id, of_queue, job.debounce_key, job._extras, job.tenant) THEN
            UPDATE stint.jobs AS j SET _open_debounce = stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id)
            WHERE j.id = job.id;
            RETURN NULL;
        END IF;
    END IF;

    UPDATE stint.jobs AS j
    SET payload = new_payload, _bytes = octet_length(new_payload::text), metadata = new_metadata,
        run_at = least(new_run_at, bound), _parked = false,
        tenant = coalesce(j.tenant, new_tenant), _lane = stint._lane(j.priority, coalesce(j.tenant, new_tenant)),
        _extras = coalesce(j._extras, '{}') || jsonb_build_object('first_run_at', job.first_run_at)
    WHERE j.id = job.id;

    -- Only an insert fires stint._wake, and workers are waiting for the old time.
    IF least(new_run_at, bound) < job.run_at AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', of_queue);
    END IF;
    -- A request to cancel that is still pending was meant for the old payload.
    DELETE FROM stint._cancellations AS c WHERE c.job_id = job.id;
    IF job.ordering_key IS NOT NULL THEN
        -- It may have been the first of its line, and no longer be due.
        INSERT INTO stint._turns (queue, ordering_key) VALUES (of_queue, job.ordering_key);
    END IF;
    RETURN job.id;
END
$$;

COMMENT ON FUNCTION stint._replace_payload IS 'Debounces the job in an open slot, which the caller has locked, and returns its id. Or it empties the slot for a new job, and returns null.';
