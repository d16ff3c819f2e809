-- The one-job form of stint._acknowledge_many, kept apart because it runs in every
-- transactional job and has to be as light as it can be.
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
    -- The DELETE makes the whole new row, in the table's order, which leaves the INSERT nothing to prepare.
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

    IF marks = 0 THEN
        RETURN;
    ELSIF NOT FOUND THEN
        -- Raising, not returning false, is what rolls a stalled attempt's effect back.
        RAISE EXCEPTION 'job % is no longer leased to this attempt', job_id USING ERRCODE = 'ST410',
            HINT = 'Another attempt has it, or it has ended. This transaction must not commit.';
    END IF;
    PERFORM stint._on_end(ARRAY[job_id]);
END
$$;

COMMENT ON FUNCTION stint._acknowledge IS
    'Finishes a job in the transaction of its effect, or raises if its lease was lost. Access: worker.';
