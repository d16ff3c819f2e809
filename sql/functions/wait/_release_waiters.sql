CREATE OR REPLACE FUNCTION stint._release_waiters(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    released bigint[] := '{}';
    woken text[] := '{}';
    ordered boolean := false;
    jobs stint.jobs[];
    j stint.jobs;
BEGIN
    FOR j IN
        DELETE FROM stint._waiting_jobs AS w WHERE w.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._waiting_jobs AS l
            -- After a bad restore two jobs may share an id. Inserting this one would then fail its blocker too.
            WHERE l.id = ANY (ids) AND (SELECT true FROM stint.jobs AS o WHERE o.id = l.id) IS NULL
              AND NOT l._extras ? 'undoing'
            FOR UPDATE SKIP LOCKED))
        RETURNING w.*
    LOOP
        -- It joins the end of its lane, where the workers' cursors find it.
        j.run_at := greatest(j.run_at, now);
        j._wakes := j.queue <> ALL (woken);
        IF j._wakes THEN
            woken := woken || j.queue;
        END IF;
        ordered := ordered OR j.ordering_key IS NOT NULL;
        jobs := jobs || j;
        released := released || j.id;
    END LOOP;

    WITH watches AS (
        DELETE FROM stint._watches AS w WHERE w.job_id = ANY (released)
    ), alarms AS (
        DELETE FROM stint._wait_notes AS n WHERE n.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._wait_notes AS l
            WHERE l.kind = 'alarm' AND l.job_id = ANY (released) FOR UPDATE SKIP LOCKED))
    )
    INSERT INTO stint.jobs SELECT * FROM unnest(jobs);
    IF ordered THEN
        PERFORM stint._join_lines(array_agg(l.queue), array_agg(l.ordering_key), array_agg(l.id))
        FROM unnest(jobs) AS l;
    END IF;
    RETURN released;
END
$$;

COMMENT ON FUNCTION stint._release_waiters IS
    'Makes ordinary jobs of those of these that are waiting and that nobody has locked, and returns their ids.';
