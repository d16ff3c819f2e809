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
    inherited_tenant text := nullif(current_setting('stint.tenant', true), '');
    -- Whether any job has a debounce key or an option. Such jobs are placed one by one, and the rest at once.
    mixed boolean := stint._check_items(jobs);
    ids bigint[] := ARRAY(SELECT nextval('stint._job_ids') FROM generate_series(1, jsonb_array_length(jobs)));
    -- For each job, the id that the caller gets: its own from ids, or another if it is a duplicate.
    holders bigint[] := CASE WHEN jobs @? '$[*].idempotency_key' THEN stint._take_keys(jobs, ids) ELSE ids END;
    -- Only this row of the bulk insert fires stint._wake, since one notification is enough.
    first_new bigint := (SELECT min(n) FROM (
        SELECT i.n FROM stint._items(jobs, NULL) AS i
        WHERE mixed AND holders[i.n] = ids[i.n] AND i.debounce_key IS NULL AND i.options IS NULL
        UNION ALL SELECT n FROM generate_subscripts(ids, 1) AS n WHERE NOT mixed AND holders[n] = ids[n] LIMIT 1) AS f);
    now timestamptz := clock_timestamp();
    item record;
    j stint.jobs;
BEGIN
    IF octet_length(inherited_tenant) > 512 THEN
        PERFORM stint._refuse('tenant');
    END IF;
    INSERT INTO stint.jobs (id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
                            max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, _extras)
    SELECT ids[i.n], i.run_at, now, octet_length(i.payload::text), coalesce(i.priority, 0),
           stint._lane(i.priority, coalesce(i.tenant, inherited_tenant)), i.n = first_new, i.queue, i.payload, producer,
           i.max_attempts, i.idempotency_key, coalesce(i.correlation_id, inherited), i.metadata, i.ordering_key,
           coalesce(i.tenant, inherited_tenant),
           -- As in stint._inherit_tenant.
           CASE WHEN inherited_tenant IS NOT NULL AND i.tenant IS NULL AND i.idempotency_key IS NOT NULL
                THEN '{"inherited_tenant": true}'::jsonb END
    FROM stint._items(jobs, now) AS i
    WHERE holders[i.n] = ids[i.n] AND (NOT mixed OR i.debounce_key IS NULL AND i.options IS NULL);

    IF jobs @? '$[*].ordering_key' THEN
        PERFORM stint._join_lines(array_agg(i.queue), array_agg(i.ordering_key), array_agg(ids[i.n]))
        FROM stint._items(jobs, now) AS i;
    END IF;

    -- Sorted, so that two calls with the same keys cannot deadlock.
    FOR item IN
        SELECT * FROM stint._items(jobs, now) AS i WHERE mixed AND num_nonnulls(i.debounce_key, i.options) > 0
        ORDER BY i.queue COLLATE "C", i.debounce_key COLLATE "C", (i.options ->> 'unique_key') COLLATE "C", i.n
    LOOP
        j := stint._new_job(item.queue, item.payload, item.idempotency_key, item.run_at, item.priority,
                            item.max_attempts, item.correlation_id, item.metadata, item.ordering_key, item.tenant,
                            item.debounce_key, item.options, format('job %s: ', item.n));
        j.id := ids[item.n];
        IF holders[item.n] = j.id THEN
            holders[item.n] := stint._place_job(j, NULL);
        END IF;
    END LOOP;

    IF holders <> ids THEN
        PERFORM stint._key_holder(i.queue, i.idempotency_key, NULL, i.tenant)
        FROM stint._items(jobs, now) AS i WHERE holders[i.n] <> ids[i.n] AND i.idempotency_key IS NOT NULL;
        PERFORM stint._await_standby();
    END IF;
    IF pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(q.name, ids[cardinality(ids)]) FROM stint.queues AS q
        WHERE q.max_depth IS NOT NULL AND q.name = ANY (ARRAY(
            SELECT DISTINCT i.queue FROM stint._items(jobs, now) AS i WHERE holders[i.n] = ids[i.n]));
    END IF;

    RETURN QUERY
    SELECT holders[i.n], holders[i.n] <> ids[i.n],
           -- Only a finished job loses its key, so one that has just vanished had succeeded.
           CASE WHEN holders[i.n] <> ids[i.n] OR mixed AND i.options IS NOT NULL
                THEN coalesce(stint._state(holders[i.n]), 'succeeded')
                WHEN i.run_at > now THEN 'scheduled' ELSE 'ready' END
    FROM stint._items(jobs, now) AS i ORDER BY i.n;
END
$$;

COMMENT ON FUNCTION stint.enqueue_many IS
    'Enqueues up to 100,000 jobs, all or none, and returns a row for each in input order. Each is an object with the '
    'arguments and the options of stint.enqueue, and may have a delay in place of run_at. Access: producer.';
