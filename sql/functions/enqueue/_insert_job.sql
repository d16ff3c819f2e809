-- Every single job that misses the fast path is inserted here: enqueued, replayed, scheduled or a follow-up. Fields
-- that j leaves null get their defaults.
CREATE OR REPLACE FUNCTION stint._insert_job(j stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    IF j.options ? 'after' THEN
        RETURN stint._insert_waiter(j);
    END IF;
    INSERT INTO stint.jobs AS l (
        id, run_at, created_at, _bytes, priority, _lane, possible_duplicate, _head, _wakes, _follow_up,
        queue, payload, producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant,
        debounce_key, _open_debounce, errors, checkpoint, options, _extras)
    VALUES (
        coalesce(j.id, nextval('stint._job_ids')), coalesce(j.run_at, now), coalesce(j.created_at, now),
        coalesce(j._bytes, octet_length(j.payload::text)), coalesce(j.priority, 0), stint._lane(j.priority, j.tenant),
        j.possible_duplicate IS TRUE, j._head IS TRUE, j._wakes IS NOT FALSE, j._follow_up IS TRUE,
        j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key,
        j.tenant, j.debounce_key, j._open_debounce, j.errors, j.checkpoint, j.options, j._extras)
    -- Only a debounced job can conflict; see stint._debounce_slot. DO UPDATE ... WHERE false locks the other job
    -- without changing it. A claim takes its job out of the open slot under the same lock, so this either locks a
    -- job that no worker has read, or inserts a new one. SELECT FOR UPDATE could also lock one that was just
    -- claimed.
    ON CONFLICT (queue, _open_debounce) WHERE _open_debounce IS NOT NULL DO UPDATE SET _bytes = l._bytes WHERE false
    RETURNING l.id INTO j.id;

    IF FOUND AND j.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(j);
    END IF;
    IF j.ordering_key IS NOT NULL AND j.id IS NOT NULL THEN
        PERFORM stint._join_lines(ARRAY[j.queue], ARRAY[j.ordering_key], ARRAY[j.id]);
    END IF;
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._insert_job IS
    'Inserts a job and returns its id. If another has its debounce slot, it locks that one and returns null.';
