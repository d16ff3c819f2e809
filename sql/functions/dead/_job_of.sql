CREATE OR REPLACE FUNCTION stint._job_of(d stint.dead_letters) RETURNS stint.jobs
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT d.id, d.run_at, d.created_at, d.attempts, d.crashes, d.priority, d.possible_duplicate, d._lease_token,
           d.queue, d.payload, d.producer, d.max_attempts, d.idempotency_key, nullif(d.correlation_id, d.id::text),
           d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.errors, d.checkpoint, d.options, d._extras,
           d._follow_up, d.holds_line
    INTO j.id, j.run_at, j.created_at, j.attempts, j.crashes, j.priority, j.possible_duplicate, j._lease_token,
         j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id,
         j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras,
         j._follow_up, j._head;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._job_of IS 'The job that a dead letter was.';
