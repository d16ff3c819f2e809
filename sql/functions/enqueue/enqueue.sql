-- A job's way through these functions starts here:
--   enqueue/  stint._new_job checks the arguments, stint._add_job takes the idempotency key, and stint._insert_job
--             writes the row to stint.jobs. At commit, stint._wake notifies the workers.
--   claim/    A worker finds due jobs with stint._look and leases them with stint._claim. While their handlers
--             run, stint._heartbeat renews the leases.
--   end/      On success, stint._acknowledge moves the row to stint.finished_jobs. On failure, stint._settle
--             schedules a retry or makes a dead letter. If the worker dies, stint._rescue does that for it.
-- Functions named _plain are fast paths for jobs with no options, and leave anything else to the general ones.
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
    -- The fast path returns null when it cannot take the job, and only then does the general one run.
    -- COLLATE is there because a function inherits the collation of its arguments. That may be the collation of a
    -- column in the caller's query, which would clash with that of our tables.
    RETURN coalesce(
        CASE WHEN num_nonnulls(run_at, priority, max_attempts, correlation_id, metadata, ordering_key, tenant,
                               debounce_key, options) = 0
             THEN stint._enqueue_plain(queue COLLATE "default", payload, idempotency_key) END,
        (stint._add_job(stint._new_job(
            queue COLLATE "default", payload, idempotency_key, run_at, priority, max_attempts,
            correlation_id, metadata, ordering_key, tenant, debounce_key, options))).id);
END
$$;

COMMENT ON FUNCTION stint.enqueue IS
    'Enqueues a job in the caller''s transaction and returns its id, or that of the job that has its key. '
    'Access: producer.';
