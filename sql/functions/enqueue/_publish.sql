CREATE OR REPLACE FUNCTION stint._publish(
    topic text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    subscribers jsonb DEFAULT NULL, options jsonb DEFAULT NULL, inherited_tenant text DEFAULT NULL
) RETURNS TABLE (queue text, id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    j stint.jobs;
BEGIN
    PERFORM stint._check_topic(topic);
    IF metadata IS NULL OR jsonb_typeof(metadata) = 'object' THEN
        metadata := coalesce(metadata, '{}') || jsonb_build_object('topic', topic);
    END IF;
    -- Before the loop: a bad call must not go unnoticed until the topic gets its first subscriber.
    j := stint._new_job(topic, payload, idempotency_key, run_at, priority, max_attempts,
                        correlation_id, metadata, ordering_key, tenant, debounce_key, options);
    IF tenant IS NULL AND inherited_tenant <> '' THEN
        j := stint._inherit_tenant(j, inherited_tenant);
    END IF;

    -- In one order, so that two publishers of one key cannot deadlock.
    FOR queue IN
        SELECT s.queue FROM stint.subscriptions AS s WHERE s.topic = topic AND subscribers IS NULL
        UNION ALL SELECT jsonb_array_elements_text(subscribers) ORDER BY 1
    LOOP
        IF (octet_length(queue) BETWEEN 1 AND 128) IS NOT TRUE THEN
            PERFORM stint._refuse('queue');
        END IF;
        j.queue := queue;
        SELECT e.id, e.duplicate, e.state INTO id, duplicate, state FROM stint._add_job(j, topic) AS e;
        IF j.correlation_id IS NULL THEN
            j.correlation_id := coalesce(CASE WHEN duplicate THEN stint._get(id) ->> 'correlation_id' END, id::text);
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._publish IS
    'stint.publish, with a row for each subscriber. A caller that has read who they are may say so. Access: producer.';
