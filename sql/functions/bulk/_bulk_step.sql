CREATE OR REPLACE FUNCTION stint._bulk_step(run stint.bulk_runs, ids bigint[], OUT done integer, OUT again bigint[])
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    idle bigint[];
    erased bigint[];
BEGIN
    again := '{}';
    IF run.action = 'rerun' THEN
        done := stint._rerun(ids);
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
    IF run.action = 'erase' THEN
        -- A job that is running is erased once it has stopped.
        again := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids));
        ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(again) ORDER BY 1);
        erased := (stint._erase(ids)).erased;
        -- A dead letter may have been replayed just now.
        again := again || ARRAY(SELECT j.id FROM stint.all_jobs AS j
                                WHERE j.id = ANY (ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(erased))));
        done := cardinality(erased);
        IF stint._is_whole_tenant(run.filter) THEN
            PERFORM stint._purge(ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(again)));
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._bulk_step IS
    'Does a run''s action to some of its jobs. Returns on how many it acted, and those to come back to.';
