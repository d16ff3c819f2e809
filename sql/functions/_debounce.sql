CREATE OR REPLACE FUNCTION stint._debounce(
    new_id bigint, new_queue text, new_payload jsonb, new_run_at timestamptz, new_priority integer, new_max_attempts integer,
    new_correlation_id text, new_metadata jsonb, new_ordering_key text, new_tenant text, new_debounce_key text,
    new_topic text DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    slot text := stint._debounce_slot(new_debounce_key, new_topic);
    scope jsonb := CASE WHEN new_topic IS NOT NULL THEN jsonb_build_object('topic', new_topic) END;
    now timestamptz := clock_timestamp();
    settings stint.queues;
    inserted boolean;
    other bigint;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = new_queue;
    IF new_topic IS NOT NULL THEN
        -- A job that was published before keys were per topic is under the bare key.
        UPDATE stint.jobs AS j SET _open_debounce = slot, _extras = j._extras || scope
        WHERE j.queue = new_queue AND j._open_debounce = new_debounce_key
          AND j._extras ? 'outbound_by_key' AND j.metadata ->> 'topic' = new_topic
          AND NOT EXISTS (SELECT FROM stint.jobs AS o WHERE o.queue = new_queue AND o._open_debounce = slot);
    END IF;

    LOOP
        -- A claim takes its job out of the open slot under the row's lock. So this either locks a job
        -- that no worker has read, or makes a new one. FOR UPDATE would also lock one that was just claimed.
        INSERT INTO stint.jobs AS j (
            id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
            max_attempts, correlation_id, metadata, ordering_key, tenant, debounce_key, _open_debounce, _extras)
        VALUES (new_id, coalesce(new_run_at, now), now, octet_length(new_payload::text),
                coalesce(new_priority, 0), stint._lane(new_priority, new_tenant), true, new_queue, new_payload,
                nullif(current_setting('application_name'), ''), new_max_attempts,
                coalesce(new_correlation_id, nullif(current_setting('stint.correlation_id', true), '')),
                new_metadata, new_ordering_key, new_tenant, new_debounce_key, slot, scope)
        ON CONFLICT (queue, _open_debounce) WHERE _open_debounce IS NOT NULL DO UPDATE SET _bytes = j._bytes WHERE false;
        inserted := FOUND;

        IF new_tenant IS NOT NULL THEN
            other := (SELECT r.id FROM stint._rivals(new_queue, slot, NULL) AS r WHERE r.tenant <> new_tenant LIMIT 1);
            IF other IS NOT NULL THEN
                PERFORM stint._refuse('other_tenant', format('job %s: ', other));
            END IF;
        END IF;
        EXIT WHEN inserted;

        other := stint._replace_payload(settings, new_queue, slot, new_payload, coalesce(new_run_at, now), new_metadata, new_tenant);
        IF other IS NOT NULL THEN
            RETURN other;
        END IF;
    END LOOP;

    PERFORM stint._supersede(new_queue, slot, new_tenant);
    IF settings.max_depth IS NOT NULL THEN
        -- A bulk enqueue draws its ids beforehand, so new_id may be older than the last count.
        PERFORM stint._check_depth(new_queue, nextval('stint._job_ids'));
    END IF;
    RETURN new_id;
END
$$;

COMMENT ON FUNCTION stint._debounce IS 'Replaces the payload of the unclaimed job that has a debounce key, or makes a job. Returns its id.';
