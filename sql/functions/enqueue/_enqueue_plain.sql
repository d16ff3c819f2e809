-- The fast path of stint.enqueue. Most jobs have a payload, perhaps an idempotency key, and nothing else. PL/pgSQL
-- prepares each expression anew in every transaction, so running fewer of them is markedly faster.
CREATE OR REPLACE FUNCTION stint._enqueue_plain(new_queue text, new_payload jsonb, new_key text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bytes integer := octet_length(new_payload::text);
    new_id bigint := nextval('stint._job_ids');
    now timestamptz := clock_timestamp();
BEGIN
    IF (bytes <= 1048576 AND new_queue <> '' AND octet_length(new_queue) <= 128
        AND (new_key IS NULL OR new_key <> '' AND octet_length(new_key) <= 512)) IS NOT TRUE
        OR current_setting('stint.tenant', true) <> ''
    THEN
        RETURN NULL;
    ELSIF new_key IS NOT NULL THEN
        INSERT INTO stint._keys (job_id, queue, key) VALUES (new_id, new_queue, new_key) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
    END IF;

    INSERT INTO stint.jobs (
        id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
        idempotency_key, correlation_id)
    VALUES (new_id, now, now, bytes, 0, 0, true, new_queue, new_payload,
            nullif(current_setting('application_name'), ''), new_key,
            nullif(current_setting('stint.correlation_id', true), ''));
    IF pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(new_queue, new_id);
    END IF;
    RETURN new_id;
END
$$;

COMMENT ON FUNCTION stint._enqueue_plain IS
    'Enqueues a job with no option but a key, and returns its id. '
    'If the key is taken, a rule is broken or there is a tenant to inherit, it does nothing and returns null, '
    'and leaves the job to the general path. Access: producer.';
