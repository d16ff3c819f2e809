-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._fault(
    queue text, payload_bytes integer, idempotency_key text, run_at timestamptz, priority integer,
    max_attempts integer, correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text
) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN 'queue'
        WHEN payload_bytes IS NULL THEN 'payload'
        WHEN payload_bytes > 1048576 THEN 'payload_size'
        WHEN octet_length(idempotency_key) NOT BETWEEN 1 AND 512 THEN 'idempotency_key'
        WHEN run_at NOT BETWEEN '0001-01-01 00:00+00' AND '9999-12-31 00:00+00' THEN 'run_at'
        WHEN priority NOT BETWEEN -100 AND 100 THEN 'priority'
        WHEN max_attempts < 1 THEN 'max_attempts'
        WHEN octet_length(correlation_id) NOT BETWEEN 1 AND 512 THEN 'correlation_id'
        WHEN jsonb_typeof(metadata) <> 'object' THEN 'metadata'
        WHEN octet_length(metadata::text) > 16384 THEN 'metadata_size'
        WHEN octet_length(ordering_key) NOT BETWEEN 1 AND 512 THEN 'ordering_key'
        WHEN octet_length(tenant) NOT BETWEEN 1 AND 512 THEN 'tenant'
        WHEN octet_length(debounce_key) NOT BETWEEN 1 AND 512 THEN 'debounce_key'
        WHEN debounce_key IS NOT NULL AND idempotency_key IS NOT NULL THEN 'both_keys'
    END
$$;

COMMENT ON FUNCTION stint._fault IS
    'Names the first rule that a new job breaks, for stint._refuse; null if it breaks none.';
