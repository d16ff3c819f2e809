-- Validates a job and builds its row in memory; stint._add_job stores it. place is a prefix for error messages,
-- such as "job 3: ", that says which job of a list is at fault.
CREATE OR REPLACE FUNCTION stint._new_job(
    queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    options jsonb DEFAULT NULL, place text DEFAULT ''
) RETURNS stint.jobs
LANGUAGE plpgsql
AS $$
DECLARE
    bytes integer := octet_length(payload::text);
    fault text := stint._fault(queue, bytes, idempotency_key, run_at, priority, max_attempts,
                               correlation_id, metadata, ordering_key, tenant, debounce_key);
    j stint.jobs;
BEGIN
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault, place);
    END IF;
    SELECT queue, payload, bytes, idempotency_key, run_at, priority, max_attempts, metadata, ordering_key, tenant,
           debounce_key, coalesce(correlation_id, nullif(current_setting('stint.correlation_id', true), '')),
           nullif(current_setting('application_name'), '')
    INTO j.queue, j.payload, j._bytes, j.idempotency_key, j.run_at, j.priority, j.max_attempts, j.metadata,
         j.ordering_key, j.tenant, j.debounce_key, j.correlation_id, j.producer;
    IF options IS NOT NULL THEN
        j.options := stint._read_options(j, options, place COLLATE "default");
    END IF;
    IF tenant IS NULL AND current_setting('stint.tenant', true) <> '' THEN
        RETURN stint._inherit_tenant(j, current_setting('stint.tenant'));
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._new_job IS
    'The row, as yet with no id, that the arguments of stint.enqueue describe. Raises if they break a rule.';
