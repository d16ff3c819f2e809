CREATE OR REPLACE FUNCTION stint.enqueue_many(jobs jsonb)
RETURNS TABLE (id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    producer text := nullif(current_setting('application_name'), '');
    inherited text := nullif(current_setting('stint.correlation_id', true), '');
    debounced boolean;
    now timestamptz;
    ids bigint[];
    holders bigint[];
    first_new bigint;
    r record;
BEGIN
    PERFORM stint._check_items(jobs);
    ids := ARRAY(SELECT nextval('stint._job_ids') FROM generate_series(1, jsonb_array_length(jobs)));
    holders := CASE WHEN jobs @? '$[*].idempotency_key'
                    THEN stint._take_keys(jobs, ids) ELSE ids END;
    debounced := jobs @? '$[*].debounce_key';
    first_new := (SELECT n FROM generate_subscripts(ids, 1) AS n
                  WHERE holders[n] = ids[n] AND jobs -> (n - 1) ->> 'debounce_key' IS NULL LIMIT 1);
    now := clock_timestamp();

    FOR r IN
        WITH inserted AS (
            INSERT INTO stint.jobs AS j (id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
                                         max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant)
            SELECT ids[i.n], i.run_at, now, octet_length(i.payload::text), coalesce(i.priority, 0),
                   stint._lane(i.priority, i.tenant), i.n = first_new, i.queue, i.payload, producer, i.max_attempts,
                   i.idempotency_key, coalesce(i.correlation_id, inherited), i.metadata, i.ordering_key, i.tenant
            FROM stint._items(jobs, now) AS i
            WHERE holders[i.n] = ids[i.n] AND i.debounce_key IS NULL
            RETURNING j.queue
        )
        SELECT q.name FROM stint.queues AS q
        WHERE q.name = ANY (ARRAY(SELECT DISTINCT i.queue FROM inserted AS i)) AND q.max_depth IS NOT NULL
    LOOP
        PERFORM stint._check_depth(r.name, ids[cardinality(ids)]);
    END LOOP;

    IF holders <> ids THEN
        PERFORM stint._key_holder(i.queue, i.idempotency_key, NULL, i.tenant)
        FROM stint._items(jobs, now) AS i WHERE holders[i.n] <> ids[i.n];
        PERFORM stint._await_standby();
    END IF;

    IF debounced THEN
        FOR r IN
            SELECT * FROM stint._items(jobs, now) AS i WHERE i.debounce_key IS NOT NULL
            ORDER BY i.queue COLLATE "C", i.debounce_key COLLATE "C", i.n
        LOOP
            holders[r.n] := stint._debounce(ids[r.n], r.queue, r.payload, r.run_at, r.priority, r.max_attempts,
                                            r.correlation_id, r.metadata, r.ordering_key, r.tenant, r.debounce_key, NULL);
        END LOOP;
    END IF;

    RETURN QUERY
    SELECT holders[i.n], holders[i.n] <> ids[i.n],
           -- Only a finished job loses its key, so one that has just vanished had succeeded.
           CASE WHEN holders[i.n] <> ids[i.n] THEN coalesce(stint._state(holders[i.n]), 'succeeded')
                WHEN i.run_at > now THEN 'scheduled' ELSE 'ready' END
    FROM stint._items(jobs, now) AS i ORDER BY i.n;
END
$$;

COMMENT ON FUNCTION stint.enqueue_many IS 'Enqueues up to 100,000 jobs, all or none, and returns a row for each in input order. Each is an object with the arguments of stint.enqueue, or a delay in place of run_at. Access: producer.';
