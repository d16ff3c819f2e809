CREATE OR REPLACE FUNCTION stint.enqueue(
    queue text,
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
) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- A function takes on the collation of its arguments, which may be a column's and clash with the tables' own.
    RETURN coalesce(
        CASE WHEN num_nonnulls(run_at, priority, max_attempts, correlation_id, metadata, ordering_key, tenant,
                               debounce_key, options) = 0
             THEN stint._enqueue_plain(queue COLLATE "default", payload, idempotency_key) END,
        (stint._add_job(stint._new_job(queue COLLATE "default", payload, idempotency_key, run_at, priority, max_attempts,
                                       correlation_id, metadata, ordering_key, tenant, debounce_key, options))).id);
END
$$;

COMMENT ON FUNCTION stint.enqueue IS 'Enqueues a job in the caller''s transaction and returns its id, or that of the job that has its key. Access: producer.';
