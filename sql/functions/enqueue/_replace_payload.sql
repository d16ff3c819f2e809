CREATE OR REPLACE FUNCTION stint._replace_payload(newer stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    settings stint.queues;
    job record;
    bound timestamptz;
    overdue_at timestamptz;
    needs_new_job boolean;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = newer.queue;
    SELECT j.id, j.run_at, j.created_at, j.ordering_key, j.tenant, j.debounce_key, j._extras,
           coalesce((j._extras ->> 'first_run_at')::timestamptz, j.run_at) AS first_run_at
    INTO STRICT job FROM stint.jobs AS j WHERE j.queue = newer.queue AND j._open_debounce = newer._open_debounce;
    IF settings.max_debounce IS NOT NULL THEN
        bound := greatest(job.first_run_at, job.created_at + settings.max_debounce);
        overdue_at := greatest(bound, job.run_at);
    END IF;
    IF newer.options ? 'keep_earliest' THEN
        bound := least(bound, job.run_at);
        -- Workers get a second to take it as they would any job.
        overdue_at := least(overdue_at, greatest(job.run_at, job.created_at) + interval '1 second');
    END IF;

    -- The newest payload needs the key's highest id, and no other job of the key may start after it. A move can
    -- leave the open slot to a job of which that is not true.
    needs_new_job := EXISTS (
        SELECT FROM stint._rivals(newer.queue, newer._open_debounce, stint._named_tenant(job.tenant, job._extras)) AS r
        WHERE r.id > job.id OR r.id < job.id AND r._guarantee IS NULL AND r.run_at > now);

    -- bound is the latest start that max_debounce and keep_earliest allow. A steady stream of producers would keep
    -- the row locked past it, and claims skip locked rows. So a job that is overdue, and could start, is moved out of
    -- the open slot and left to the workers.
    IF overdue_at <= now AND NOT settings.paused AND NOT needs_new_job THEN
        needs_new_job :=
            EXISTS (SELECT FROM stint.workers AS w WHERE newer.queue = ANY (w.queues) AND w.expires_at > now)
            AND NOT stint._behind_rival(job.id, newer.queue, job.debounce_key, job._extras, job.tenant);
    END IF;
    IF needs_new_job THEN
        UPDATE stint.jobs AS j
        SET _open_debounce = stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id) WHERE j.id = job.id;
        RETURN NULL;
    END IF;

    newer.id := job.id;
    newer.run_at := least(coalesce(newer.run_at, now), bound);
    job._extras := coalesce(job._extras, '{}') || jsonb_build_object('first_run_at', job.first_run_at);
    -- A tenant that the job named stays. Otherwise the tenant follows the payload.
    IF newer.tenant IS NULL OR stint._named_tenant(job.tenant, job._extras) IS NOT NULL THEN
        newer.tenant := job.tenant;
    ELSE
        job._extras := (job._extras - 'inherited_tenant')
            || jsonb_strip_nulls(jsonb_build_object('inherited_tenant', newer._extras -> 'inherited_tenant'));
    END IF;
    UPDATE stint.jobs AS j
    SET payload = newer.payload, _bytes = newer._bytes, metadata = newer.metadata, options = newer.options,
        run_at = newer.run_at, _parked = false, tenant = newer.tenant, _lane = stint._lane(j.priority, newer.tenant),
        _extras = job._extras
    WHERE j.id = job.id;
    IF newer.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(newer);
    END IF;
    -- Only an insert fires stint._wake, and workers are waiting for the old time.
    IF newer.run_at < job.run_at AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', newer.queue);
    END IF;
    -- A request to cancel that is still pending was meant for the old payload.
    DELETE FROM stint._cancellations AS c WHERE c.job_id = job.id;
    IF job.ordering_key IS NOT NULL THEN
        -- It may have been first in its line and no longer be due, so have the next claim look at that line.
        INSERT INTO stint._turns (queue, ordering_key) VALUES (newer.queue, job.ordering_key);
        PERFORM stint._join_lines(ARRAY[newer.queue], ARRAY[job.ordering_key], ARRAY[job.id]);
    END IF;
    RETURN job.id;
END
$$;

COMMENT ON FUNCTION stint._replace_payload IS
    'Debounces the job in an open slot, which the caller has locked, and returns its id. '
    'Or it empties the slot for a new job, and returns null.';
