CREATE OR REPLACE FUNCTION stint.publish(
    topic text,
    payload jsonb DEFAULT '{}',
    idempotency_key text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL,
    priority integer DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    metadata jsonb DEFAULT NULL,
    ordering_key text DEFAULT NULL,
    tenant text DEFAULT NULL,
    debounce_key text DEFAULT NULL,
    options jsonb DEFAULT NULL
) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT count(*)
            FROM stint._publish(topic COLLATE "default", payload, idempotency_key, run_at, priority, max_attempts,
                                correlation_id, metadata, ordering_key, tenant, debounce_key, NULL, options) AS p
            WHERE NOT p.duplicate);
END
$$;

COMMENT ON FUNCTION stint.publish IS
    'Enqueues a job for each queue that subscribes to a topic, in the caller''s transaction, '
    'and returns how many are new. Access: producer.';
