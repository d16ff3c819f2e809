-- For a handler whose effect outside the database succeeded after its lease was lost. If the job became a dead
-- letter because its outcome was unknown, this resolves it. Otherwise it may run twice, and is flagged so.
CREATE OR REPLACE FUNCTION stint._succeed_late(job_id bigint, token bigint, by_worker text, job_result jsonb)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    d stint.dead_letters;
    ended record;
BEGIN
    -- The job may be moving between tables, so look until it is caught in one.
    LOOP
        IF EXISTS (SELECT FROM stint.finished_jobs AS f
                   WHERE f.id = job_id AND f._lease_token = token AND f.state = 'succeeded') THEN
            RETURN 'succeeded';
        END IF;

        DELETE FROM stint.dead_letters AS l WHERE l.id = job_id AND l.reason = 'outcome_unknown' RETURNING * INTO d;
        IF FOUND THEN
            d.possible_duplicate := NOT stint._sent_once(d);
            d._lease_token := token;
            d.worker := by_worker;
            PERFORM stint._succeed_dead(d, job_result);
            PERFORM stint._forget_dead(ARRAY[d.id]);
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('resolve', d.queue, d.id, 'its worker reported success after losing the lease',
                    jsonb_build_object('reason', d.reason));
            RETURN 'resolved';
        END IF;

        UPDATE stint.jobs AS j SET possible_duplicate = true WHERE j.id = job_id;
        EXIT WHEN FOUND;
        UPDATE stint.dead_letters AS l SET possible_duplicate = true
        WHERE l.id = job_id AND l.reason <> 'outcome_unknown';
        IF FOUND THEN
            PERFORM stint._withdraw_follow_up(job_id);
            EXIT;
        END IF;
        UPDATE stint.finished_jobs AS f SET possible_duplicate = true WHERE f.id = job_id
        RETURNING f.state, f.queue, coalesce(f.correlation_id, f.id::text) AS correlation_id INTO ended;
        IF ended.state = 'discarded' THEN
            PERFORM stint._track_follow_up(job_id, ended.queue, ended.correlation_id);
            PERFORM stint._withdraw_follow_up(job_id);
        END IF;
        EXIT WHEN ended.state IS NOT NULL OR NOT EXISTS (SELECT FROM stint.all_jobs AS a WHERE a.id = job_id);
    END LOOP;
    RETURN 'duplicate';
END
$$;

COMMENT ON FUNCTION stint._succeed_late IS
    'Records an outside success whose acknowledgement matched no lease. '
    'Returns succeeded if it was recorded before, else resolved or duplicate. Access: worker.';
