-- How a worker reports attempts that it did not acknowledge: failures, snoozes, and jobs given back unstarted. Each
-- verdict is as for stint._end_attempt, with the job's id and the lease's token. The answer is that function's, or
--   busy       another transaction has locked the row, perhaps this attempt's own COMMIT: ask again
--   succeeded  this attempt's acknowledgement committed after all
--   lost       the lease is gone
CREATE OR REPLACE FUNCTION stint._settle(verdicts jsonb, by_worker text) RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    answers text[] := '{}';
    answer text;
    verdict jsonb;
    job_id bigint;
    token bigint;
    j stint.jobs;
    released boolean := false;
BEGIN
    FOR verdict IN SELECT jsonb_array_elements(verdicts) LOOP
        job_id := verdict -> 'id';
        token := verdict -> 'token';
        SELECT * INTO j FROM stint.jobs AS l WHERE l.id = job_id AND l._lease_token = token FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            IF verdict ->> 'charge' = 'crash' THEN
                verdict := stint._excuse_restart(j, verdict);
            END IF;
            answer := stint._end_attempt(j, verdict, by_worker);
            released := released OR answer = 'waiting' AND NOT verdict ? 'delay_us';
        ELSE
            answer := coalesce(
                (SELECT 'busy' FROM stint.jobs AS l WHERE l.id = job_id AND l._lease_token = token),
                (SELECT 'succeeded' FROM stint.finished_jobs AS f
                 WHERE f.id = job_id AND f._lease_token = token AND f.started_at IS NOT NULL),
                'lost');
            IF answer = 'lost' AND verdict ->> 'reason' = 'unrecorded' THEN
                answer := stint._unrecorded_late(job_id, verdict);
            END IF;
        END IF;
        answers := answers || answer;
    END LOOP;
    IF released THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN answers;
END
$$;

COMMENT ON FUNCTION stint._settle IS
    'Records how attempts that were not acknowledged ended, and answers for each in order. Access: worker.';
