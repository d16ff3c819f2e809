CREATE OR REPLACE FUNCTION stint._bulk_step(run stint.bulk_runs, ids bigint[], OUT done integer, OUT again bigint[])
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    idle bigint[];
BEGIN
    again := '{}';
    IF run.action = 'rerun' THEN
        done := stint._rerun(ids);
        RETURN;
    ELSIF run.action = 'erase' THEN
        SELECT e.* INTO done, again FROM stint._erase_many(ids, stint._is_whole_tenant(run.filter)) AS e;
        RETURN;
    END IF;

    idle := stint._lock_unleased(ids, wait => false);
    IF run.action = 'reschedule' THEN
        done := (SELECT count(*) FROM stint._reschedule(
                     idle, (run.options ->> 'run_at')::timestamptz, (run.options -> 'priority')::integer) AS r
                 WHERE r.answer = 'rescheduled');
        -- Another transaction has these locked.
        again := ARRAY(SELECT j.id FROM stint._live_jobs AS j
                       WHERE j.id = ANY (ids) AND j._lease_token IS NULL EXCEPT SELECT unnest(idle));
        RETURN;
    END IF;

    done := stint._cancel_many(ids, idle);
END
$$;

COMMENT ON FUNCTION stint._bulk_step IS
    'Does a run''s action to some of its jobs. Returns on how many it acted, and those to come back to.';
