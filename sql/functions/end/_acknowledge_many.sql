-- stint._acknowledge for many jobs. With all_or_none, as in a transactional batch, one lost lease raises.
--
-- ids must be ascending and distinct. A job's position in tokens and ages_us then follows from its id, by
-- width_bucket's binary search, with no join for the planner to get wrong. Each age is the time from the job's
-- start to this transaction's. results is an object keyed by id.
CREATE OR REPLACE FUNCTION stint._acknowledge_many(
    ids bigint[], tokens bigint[], by_worker text, ages_us bigint[], results jsonb, all_or_none boolean
) RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    began timestamptz := transaction_timestamp();
    low integer := (cardinality(ids) + 1) / 2;
    high integer := low;
    step integer := low / 2;
    shift bigint := ids[low] - low;
    finished integer;
    marked bigint[];
    lost bigint[];
    -- These queues keep no history, so a job of theirs that leaves nothing to read gets no row there. Logs and
    -- signals are deleted with that row.
    unkept text[] := CASE WHEN results IS NULL AND NOT all_or_none
                          THEN (SELECT array_agg(q.name) FROM stint.queues AS q WHERE q.keep_finished = '0') END;
    maybe_unkept bigint[];
BEGIN
    -- One probe of each range usually spares two for each job.
    IF unkept IS NOT NULL THEN
        IF EXISTS (SELECT FROM stint.logs AS l WHERE l.job_id BETWEEN ids[1] AND ids[cardinality(ids)])
           AND EXISTS (SELECT FROM stint.logs AS l WHERE l.job_id = ANY (ids))
           OR EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id BETWEEN ids[1] AND ids[cardinality(ids)])
           AND EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = ANY (ids)) THEN
            unkept := NULL;
        END IF;
    END IF;
    -- On a timeout the worker sets aside the job whose row stays locked, so that it holds up no other.
    IF NOT all_or_none THEN
        PERFORM set_config('lock_timeout', '100ms', true);
    END IF;

    -- Jobs that were enqueued together end together, so the ids around the middle are often consecutive. Find that
    -- run, ids[low:high]. It takes one index range scan, where each of the other ids takes a descent from the root.
    WHILE step > 0 LOOP
        low := CASE WHEN ids[low - step] = ids[low] - step THEN low - step ELSE low END;
        high := CASE WHEN ids[high + step] = ids[high] + step THEN high + step ELSE high END;
        step := step / 2;
    END LOOP;

    WITH consecutive AS (
        DELETE FROM stint.jobs AS j
        WHERE j.id BETWEEN ids[low] AND ids[high] AND j._lease_token = tokens[j.id - shift]
        RETURNING j.*, ages_us[j.id - shift] AS age_us
    ), scattered AS (
        DELETE FROM stint.jobs AS j
        WHERE j.id = ANY (ids[:low - 1] || ids[high + 1:]) AND j._lease_token = tokens[width_bucket(j.id, ids)]
        RETURNING j.*, ages_us[width_bucket(j.id, ids)] AS age_us
    ), gone AS NOT MATERIALIZED (
        TABLE consecutive UNION ALL TABLE scattered
    ), history AS (
        INSERT INTO stint.finished_jobs (
            id, run_at, created_at, finished_at, started_at, _lease_token, attempts, crashes, priority,
            possible_duplicate, state, queue, payload, result, worker, producer, max_attempts, idempotency_key,
            correlation_id, metadata, ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
        SELECT j.id, j.run_at, j.created_at, now, began - j.age_us * interval '1 microsecond',
               j._lease_token, j.attempts + 1, j.crashes, j.priority, j.possible_duplicate, 'succeeded', j.queue,
               j.payload, CASE WHEN results IS NOT NULL THEN results -> j.id::text END, by_worker, j.producer,
               j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key, j.tenant,
               j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
        FROM gone AS j
        WHERE unkept IS NULL OR j.queue <> ALL (unkept)
           OR num_nonnulls(j.idempotency_key, j.ordering_key, j.debounce_key, j.options, j._extras) > 0
    )
    SELECT count(*),
           array_agg(j.id) FILTER (WHERE num_nonnulls(j.ordering_key, j.debounce_key, j.options, j._extras) > 0),
           array_agg(j.id) FILTER (WHERE unkept IS NOT NULL)
    INTO finished, marked, maybe_unkept FROM gone AS j;

    IF marked IS NOT NULL THEN
        PERFORM stint._on_end(marked);
    END IF;
    IF finished = cardinality(ids) THEN
        RETURN '{}';
    END IF;
    lost := ARRAY(
        SELECT unnest(ids) EXCEPT SELECT unnest(maybe_unkept) EXCEPT SELECT f.id FROM stint.finished_jobs AS f
        WHERE f.id = ANY (ids) AND f._lease_token = tokens[width_bucket(f.id, ids)] AND f.finished_at = now);
    IF all_or_none THEN
        PERFORM stint._lease_lost(lost[1]);
    END IF;
    RETURN lost;
END
$$;

COMMENT ON FUNCTION stint._acknowledge_many IS
    'Finishes jobs that succeeded, and returns the ids of those whose lease was lost. Access: worker.';
