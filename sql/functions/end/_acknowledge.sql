-- The end of a job that succeeded: its row moves from stint.jobs to stint.finished_jobs. A transactional job runs
-- this as the last statement of its handler's transaction, so the effect and the acknowledgement commit together.
-- The DELETE is the fence: it matches only while the job still has the token of this attempt's claim.
--
-- age_us is the time from the attempt's start to this transaction's. This is the one-job form of
-- stint._acknowledge_many, kept apart because it has to be as light as it can be.
CREATE OR REPLACE FUNCTION stint._acknowledge(
    job_id bigint, token bigint, by_worker text, age_us bigint, job_result jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    marks integer;
BEGIN
    -- RETURNING builds the whole new row in the table's column order, so the INSERT has no expressions to prepare.
    WITH gone AS (
        DELETE FROM stint.jobs AS j WHERE j.id = job_id AND j._lease_token = token
        RETURNING j.id, j.run_at, j.created_at, clock_timestamp(), now() - age_us * interval '1 microsecond', token,
                  j.attempts + 1, j.crashes, j.priority, j.possible_duplicate, 'succeeded'::text, j.queue, j.payload,
                  job_result, by_worker, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata,
                  j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
    )
    INSERT INTO stint.finished_jobs AS f (
        id, run_at, created_at, finished_at, started_at, _lease_token, attempts, crashes, priority, possible_duplicate,
        state, queue, payload, result, worker, producer, max_attempts, idempotency_key, correlation_id, metadata,
        ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
    TABLE gone
    RETURNING num_nonnulls(f.ordering_key, f.debounce_key, f.options, f._extras) INTO marks;

    -- marks counts the fields that give stint._on_end something to do. It is null if no row matched.
    IF marks = 0 THEN
        RETURN;
    ELSIF NOT FOUND THEN
        PERFORM stint._lease_lost(job_id);
    END IF;
    PERFORM stint._on_end(ARRAY[job_id]);
END
$$;

COMMENT ON FUNCTION stint._acknowledge IS
    'Finishes a job in the transaction of its effect, or raises if its lease was lost. Access: worker.';
