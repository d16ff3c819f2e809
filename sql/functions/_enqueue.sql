CREATE OR REPLACE FUNCTION stint._enqueue(
    queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    topic text DEFAULT NULL,
    OUT id bigint, OUT duplicate boolean, OUT state text
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    bytes integer := octet_length(payload::text);
    fault text := stint._fault(queue, bytes, idempotency_key, run_at, priority, max_attempts,
                               correlation_id, metadata, ordering_key, tenant, debounce_key);
    now timestamptz;
    holder bigint;
BEGIN
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault);
    END IF;

    id := nextval('stint._job_ids');
    IF debounce_key IS NOT NULL THEN
        holder := stint._debounce(id, queue, payload, run_at, priority, max_attempts,
                                  correlation_id, metadata, ordering_key, tenant, debounce_key, topic);
        duplicate := holder <> id;
        id := holder;
        state := stint._state(id);
        RETURN;
    END IF;

    WHILE idempotency_key IS NOT NULL LOOP
        IF topic IS NULL THEN
            INSERT INTO stint._keys (job_id, queue, key) VALUES (id, queue, idempotency_key) ON CONFLICT DO NOTHING;
        ELSE
            INSERT INTO stint._topic_keys (job_id, queue, key, topic) SELECT id, queue, idempotency_key, topic
            WHERE stint._key_owner(queue, idempotency_key, topic) IS NULL ON CONFLICT DO NOTHING;
        END IF;
        EXIT WHEN FOUND;
        SELECT k.job_id, k.state INTO holder, state FROM stint._key_holder(queue, idempotency_key, topic, tenant) AS k;
        IF state IS NOT NULL THEN
            PERFORM stint._await_standby();
            id := holder;
            duplicate := true;
            RETURN;
        END IF;
        -- Retention has freed the key since the insert met it, or its job was deleted by hand.
        PERFORM stint._free_key(queue, idempotency_key, holder);
    END LOOP;

    now := clock_timestamp();
    INSERT INTO stint.jobs (id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
                            max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant)
    VALUES (id, coalesce(run_at, now), now, bytes, coalesce(priority, 0), stint._lane(priority, tenant), true, queue, payload,
            nullif(current_setting('application_name'), ''), max_attempts, idempotency_key,
            coalesce(correlation_id, nullif(current_setting('stint.correlation_id', true), '')), metadata, ordering_key, tenant);
    IF pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(queue, id);
    END IF;
    duplicate := false;
    state := CASE WHEN run_at > now THEN 'scheduled' ELSE 'ready' END;
END
$$;

COMMENT ON FUNCTION stint._enqueue IS 'stint.enqueue, also telling whether the job was there already, and its state. Access: producer.';
