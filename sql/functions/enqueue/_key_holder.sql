-- STABLE, so that every read is from one snapshot. A job_id with a null state means that someone deleted or
-- truncated the job.
CREATE OR REPLACE FUNCTION stint._key_holder(
    queue text, key text, topic text, tenant text, OUT job_id bigint, OUT state text
)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    job_id := stint._key_owner(queue, key, topic);
    state := stint._state(job_id);

    IF tenant IS NOT NULL THEN
        IF tenant <> coalesce((SELECT j.tenant FROM stint.all_jobs AS j WHERE j.id = job_id LIMIT 1),
                              (SELECT o.tenant FROM stint._outcomes AS o WHERE o.job_id = job_id)) THEN
            PERFORM stint._refuse('other_tenant', format('job %s: ', job_id));
        END IF;
    END IF;

    -- Reporting a duplicate of such a job would promise work that will never be done.
    IF state IN ('cancelled', 'expired') THEN
        PERFORM stint._refuse('key_cancelled', format('job %s: ', job_id));
    ELSIF EXISTS (SELECT FROM stint._cancellations AS c JOIN stint._live_jobs AS j ON j.id = job_id
                  WHERE c.job_id = job_id) THEN
        PERFORM stint._refuse('key_cancelling', format('job %s: ', job_id));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._key_holder IS
    'The job that a repeat of an idempotency key stands for, and its state. Raises if that job cannot stand for it.';
