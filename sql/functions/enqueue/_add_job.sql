-- Deduplicates by idempotency key. The key is inserted before the job, so of two producers with one key the second
-- waits for the first to commit, and then gets the first one's job back with duplicate set.
CREATE OR REPLACE FUNCTION stint._add_job(
    j stint.jobs, topic text DEFAULT NULL, OUT id bigint, OUT duplicate boolean, OUT state text
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    j.id := nextval('stint._job_ids');
    WHILE j.idempotency_key IS NOT NULL LOOP
        IF topic IS NULL THEN
            INSERT INTO stint._keys (job_id, queue, key) VALUES (j.id, j.queue, j.idempotency_key)
            ON CONFLICT DO NOTHING;
        ELSE
            INSERT INTO stint._topic_keys (job_id, queue, key, topic) SELECT j.id, j.queue, j.idempotency_key, topic
            WHERE stint._key_owner(j.queue, j.idempotency_key, topic) IS NULL ON CONFLICT DO NOTHING;
        END IF;
        EXIT WHEN FOUND;
        SELECT k.job_id, k.state INTO id, state
        FROM stint._key_holder(j.queue, j.idempotency_key, topic, stint._named_tenant(j.tenant, j._extras)) AS k;
        CONTINUE WHEN stint._is_live(state) AND stint._expire_now(ARRAY[id]);
        IF state IS NOT NULL THEN
            PERFORM stint._await_standby();
            duplicate := true;
            RETURN;
        END IF;
        -- The key was taken but has no job: retention has freed it since the insert, or someone deleted the job by
        -- hand. Clear what is left of it and try again.
        PERFORM stint._free_key(j.queue, j.idempotency_key, id);
    END LOOP;

    -- A debounce returns the id of the waiting job whose payload it replaced, and a unique key that of its holder.
    id := stint._place_job(j, topic);
    duplicate := id <> j.id;
    -- The sequence is a flag that is cheap to read: it has a value once any queue has had a max_depth.
    IF NOT duplicate AND pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(j.queue, id);
    END IF;
    state := CASE WHEN duplicate OR j.options IS NOT NULL THEN stint._state(id)
                  WHEN j.run_at > clock_timestamp() THEN 'scheduled' ELSE 'ready' END;
END
$$;

COMMENT ON FUNCTION stint._add_job IS
    'Enqueues a row from stint._new_job, unless another job has its key. topic is that of a published job.';
