-- A call that waits for a migration fails if this function is dropped, so its signature never changes.
-- Go enqueues a job that has further options as a list of one.
CREATE OR REPLACE FUNCTION stint._enqueue(
    queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    OUT id bigint, OUT duplicate boolean, OUT state text
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    added record := stint._add_job(stint._new_job(queue, payload, idempotency_key, run_at, priority, max_attempts,
                                                  correlation_id, metadata, ordering_key, tenant, debounce_key));
BEGIN
    id := added.id;
    duplicate := added.duplicate;
    state := added.state;
END
$$;

COMMENT ON FUNCTION stint._enqueue IS
    'stint.enqueue, also telling whether the job was there already, and its state. Access: producer.';
