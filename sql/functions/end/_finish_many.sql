CREATE OR REPLACE FUNCTION stint._finish_many(ids bigint[], new_state text) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    flows bigint[] := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids) AND j._extras ? 'flow');
BEGIN
    IF flows <> '{}' THEN
        PERFORM stint._finish(stint._take_idle(f.id), new_state, NULL) FROM unnest(flows) AS f (id);
        ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(flows));
    END IF;
    WITH idle AS (DELETE FROM stint.jobs AS j WHERE j.id = ANY (ids) RETURNING j.*),
         waiting AS (DELETE FROM stint._waiting_jobs AS w WHERE w.id = ANY (ids) RETURNING w.*)
    INSERT INTO stint.finished_jobs (
        id, run_at, created_at, finished_at, attempts, crashes, priority, possible_duplicate, state, queue, payload,
        producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, debounce_key, errors,
        checkpoint, options, _extras)
    SELECT j.id, j.run_at, j.created_at, now, j.attempts, j.crashes, j.priority, j.possible_duplicate, new_state,
           j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata,
           j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
    FROM (TABLE idle UNION ALL TABLE waiting) AS j;
    PERFORM stint._on_end(ids);
END
$$;

COMMENT ON FUNCTION stint._finish_many IS 'Ends jobs that hold no lease and that the caller has locked.';
