CREATE OR REPLACE FUNCTION stint.configure_queue(queue text, settings jsonb, note text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    queue_name constant text COLLATE "C" := queue;
    before stint.queues;
    after stint.queues;
BEGIN
    IF queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN
        PERFORM stint._refuse('queue');
    END IF;
    settings := stint._read_settings('stint.queues', queue_name COLLATE "default", settings);

    -- A worker that starts repeats its file's settings, and must not wait for an open transaction to do so.
    SELECT * INTO before FROM stint.queues AS q WHERE q.name = queue_name;
    IF FOUND AND jsonb_populate_record(before, settings) IS NOT DISTINCT FROM before THEN
        RETURN;
    END IF;

    INSERT INTO stint.queues (name) VALUES (queue_name) ON CONFLICT DO NOTHING;
    SELECT * INTO STRICT before FROM stint.queues AS q WHERE q.name = queue_name FOR UPDATE;
    after := jsonb_populate_record(before, settings);
    IF after IS NOT DISTINCT FROM before THEN
        RETURN;
    END IF;

    -- Claims skip a locked row of stint._limits, so this only makes a missing one, and leaves the rest to them.
    IF (after.max_running, after.max_running_per_tenant, after.rate, after.limit_group) IS DISTINCT FROM
       (before.max_running, before.max_running_per_tenant, before.rate, before.limit_group) THEN
        INSERT INTO stint._limit_changes (name)
        SELECT stint._limits_name(after.name, after.limit_group)
        UNION SELECT stint._limits_name(before.name, before.limit_group) WHERE before.limit_group IS NOT NULL;
        INSERT INTO stint._limits (name)
        SELECT n FROM stint._limits_name(after.name, after.limit_group) AS n
        WHERE NOT EXISTS (SELECT FROM stint._limits AS l WHERE l.name = n)
        ON CONFLICT DO NOTHING;
    END IF;
    EXECUTE format('UPDATE stint.queues SET %s WHERE name = ($1).name',
                   (SELECT string_agg(format('%1$I = ($1).%1$I', k), ', ') FROM jsonb_object_keys(settings) AS k))
    USING after;

    INSERT INTO stint.audit_log (action, queue, note, details)
    SELECT 'configure_queue', after.name, note, jsonb_build_object(
        'before', jsonb_object_agg(k, to_jsonb(before) -> k), 'after', jsonb_object_agg(k, to_jsonb(after) -> k))
    FROM jsonb_object_keys(settings) AS k;
    IF current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', '');
    END IF;
END
$$;

COMMENT ON FUNCTION stint.configure_queue IS
    'Changes the settings named, which are columns of stint.queues; null resets one. Access: operator, worker.';
