-- Every attempt that does not succeed ends here, from stint._settle or stint._rescue_job. The verdict has
--   kind, error    the entry to add to the job's errors
--   charge         the counter to raise: "attempt", "crash" or none
--   may_have_sent  the attempt may have had an effect outside the database
--   reason         if given, the job becomes a dead letter, which keeps result
--   discard        if given, the job ends as discarded
--   delay_us       otherwise, the time until the retry; with none the job keeps its place in the queue
--   age_us         how long ago the attempt began
CREATE OR REPLACE FUNCTION stint._end_attempt(j stint.jobs, verdict jsonb, by_worker text) RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    reason text;
    slot text := stint._debounce_slot(j.debounce_key, j._extras ->> 'topic');
    cancelled boolean;
    throttled_since timestamptz;
BEGIN
    -- A long job that has got further does not die of its length.
    IF verdict ->> 'kind' = 'timeout' AND j._guarantee = 'l' AND j._extras -> 'began' ->> 0 = j._lease_token::text
       AND j._extras -> 'began' ->> 1 IS DISTINCT FROM md5(j.checkpoint::text) THEN
        verdict := verdict - '{charge, reason}'::text[] || '{"delay_us": 0}';
    ELSIF verdict ->> 'kind' IN ('error', 'timeout', 'panic') THEN
        verdict := stint._count_failure(j, verdict);
    END IF;
    reason := verdict ->> 'reason';
    -- Being throttled by an outside service uses no attempt, so a time limit ends it instead. Consecutive refusals
    -- share one entry in errors, which keeps the time of the first.
    IF verdict ->> 'kind' = 'throttled' AND j.errors -> -1 ->> 'kind' = 'throttled' THEN
        throttled_since := j.errors -> -1 ->> 'started_at';
        j.errors := j.errors - (-1);
        verdict := verdict || jsonb_build_object('age_us', (extract(epoch FROM now - throttled_since) * 1e6)::bigint);
        IF now - throttled_since > interval '72 hours' THEN
            verdict := verdict || '{"kind": "error", "charge": "attempt"}';
            reason := 'exhausted';
        END IF;
    END IF;
    IF verdict ? 'error' THEN
        -- Keep the first error and the latest 19.
        IF jsonb_array_length(j.errors) >= 20 THEN
            j.errors := j.errors - 1;
        END IF;
        j.errors := coalesce(j.errors, '[]') || jsonb_strip_nulls(jsonb_build_object(
            'attempt', j.attempts + 1, 'kind', verdict -> 'kind', 'error', verdict -> 'error', 'at', now,
            'started_at', now - (verdict -> 'age_us')::bigint * interval '1 microsecond', 'worker', by_worker));
    END IF;
    j.attempts := j.attempts + (verdict @> '{"charge": "attempt"}')::integer;
    j.crashes := j.crashes + (verdict @> '{"charge": "crash"}')::integer;
    j.possible_duplicate := j.possible_duplicate OR verdict @> '{"may_have_sent": true}';

    -- A job that may have had its effect becomes a dead letter even if it was cancelled, so that someone checks.
    cancelled := EXISTS (SELECT FROM stint._cancellations AS c WHERE c.job_id = j.id)
        AND NOT stint._needs_force(reason);
    -- A debounced job with a newer payload behind it makes no dead letter: stint._supersede cancels it below.
    IF j._open_debounce IS NOT NULL AND NOT stint._needs_force(reason) THEN
        IF (SELECT bool_or(r.id > j.id)
            FROM stint._rivals(j.queue, slot, stint._named_tenant(j.tenant, j._extras)) AS r) THEN
            reason := NULL;
        END IF;
    END IF;
    IF NOT cancelled AND reason IS NULL AND NOT verdict ? 'discard' THEN
        UPDATE stint.jobs AS l
        SET leased_until = NULL, _lease_token = NULL, worker_id = NULL,
            -- One that was given back from behind another in a run has not been tried, and so holds no line.
            _guarantee = CASE WHEN l.ordering_key IS NULL OR l._head OR j.errors IS NOT NULL OR verdict ? 'delay_us'
                              THEN l._guarantee END,
            attempts = j.attempts, crashes = j.crashes, possible_duplicate = j.possible_duplicate, errors = j.errors,
            run_at = coalesce(now + (verdict -> 'delay_us')::bigint * interval '1 microsecond', l.run_at)
        WHERE l.id = j.id;
        IF slot IS NULL THEN
            RETURN 'waiting';
        END IF;
        PERFORM stint._supersede(j.queue, slot, stint._named_tenant(j.tenant, j._extras));
        RETURN CASE WHEN EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = j.id) THEN 'waiting' ELSE 'cancelled' END;
    END IF;

    DELETE FROM stint.jobs AS l WHERE l.id = j.id;
    DELETE FROM stint._cancellations AS c
    WHERE c.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = j.id FOR UPDATE SKIP LOCKED));
    IF cancelled THEN
        PERFORM stint._finish(j, 'cancelled', by_worker), stint._note_unrun(ARRAY[j.id]);
        RETURN 'cancelled';
    ELSIF verdict ? 'discard' THEN
        PERFORM stint._finish(j, 'discarded', by_worker);
        RETURN 'discarded';
    END IF;
    PERFORM stint._bury(j, reason, by_worker, verdict -> 'result');
    RETURN 'dead';
END
$$;

COMMENT ON FUNCTION stint._end_attempt IS
    'Ends the lease of a job that the caller has locked and that did not succeed. '
    'Returns waiting, cancelled, discarded or dead.';
