-- STABLE, so that every read is from one snapshot. A job_id with a null state means that someone deleted or
-- truncated the job.
CREATE OR REPLACE FUNCTION stint._key_holder(
    queue text, key text, topic text DEFAULT NULL, tenant text DEFAULT NULL, OUT job_id bigint, OUT state text
)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    job_id := stint._key_owner(queue, key, topic);
    state := stint._state(job_id);
    PERFORM stint._check_holder(job_id, tenant);

    -- Reporting a duplicate of such a job would promise work that will never be done.
    IF state IN ('cancelled', 'expired') THEN
        PERFORM stint._refuse('key_cancelled', format('job %s: ', job_id));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._key_holder IS
    'The job that a repeat of an idempotency key stands for, and its state. Raises if that job cannot stand for it.';
