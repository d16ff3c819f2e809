-- Takes back the jobs of workers that died or froze. Every worker calls it regularly, and one runs it at a time.
--
-- No lease column is indexed, so finding lost leases means reading the table. That is done at once when a worker
-- has died. Otherwise it is only a safety net, and on a large table all workers together spend a hundredth of the
-- time on it.
CREATE OR REPLACE FUNCTION stint._rescue(rescuer bigint)
RETURNS TABLE (id bigint, queue text, attempt integer, correlation_id text, worker text, answer text, reason text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
SET jit = off
SET max_parallel_workers_per_gather = 0
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz;
    small boolean := pg_relation_size('stint.jobs') < 4 << 20;
    locks bigint[];
    spared bigint[];
    disconnected bigint[];
    dead bigint[];
    j stint.jobs;
    next_at jsonb := '{}';
BEGIN
    IF NOT pg_try_advisory_xact_lock(1937008947, 0) THEN
        RETURN;
    END IF;
    PERFORM stint._expire_due('250 milliseconds');
    now := clock_timestamp();

    -- A connected worker holds an advisory lock on its id, and stint._heartbeat holds one on the negative while it
    -- is blocked. Read them before stint.workers: a heartbeat that ends in between has set _spared_until by then.
    locks := ARRAY(SELECT k.classid::bigint << 32 | k.objid::bigint FROM pg_locks AS k
                   WHERE k.locktype = 'advisory' AND k.objsubid = 1 AND k.granted);

    SELECT coalesce(array_agg(w.id) FILTER (WHERE w.spared), '{}'),
           coalesce(array_agg(w.id) FILTER (WHERE NOT w.spared AND w.disconnected), '{}'),
           array_agg(w.id) FILTER (WHERE NOT w.spared AND (w.disconnected OR w.expired) AND w.due)
    INTO spared, disconnected, dead
    FROM (SELECT l.id, c.disconnected, l.id <> rescuer AND l.expires_at < now AS expired,
                 coalesce(l._rescue_at NOT BETWEEN now AND now + (l.expires_at - l.seen_at), true) AS due,
                 -- Its renewal waits for a lock, or has lately had to: see stint._heartbeat.
                 -l.id = ANY (locks) OR coalesce(l._spared_until > now, false) AND NOT c.disconnected
                 -- It was last seen before the server started, and gets one lease's time to come back.
                 OR l.seen_at < pg_postmaster_start_time()
                    AND now < pg_postmaster_start_time() + (l.expires_at - l.seen_at) AS spared
          FROM stint.workers AS l,
          -- One that was seen just now may have connected since the locks were read.
          LATERAL (SELECT l.id <> rescuer AND l._connected AND l.id <> ALL (locks)
                          AND l.seen_at NOT BETWEEN now AND clock_timestamp() AS disconnected) AS c) AS w;
    -- Skip the scan until it is due. A due_at over a minute away was set before the clock went back, and is
    -- ignored.
    IF dead IS NULL AND NOT small
       AND (SELECT c.due_at BETWEEN now AND now + interval '1 minute' FROM stint._chores AS c WHERE c.name = 'rescue')
    THEN
        RETURN;
    END IF;

    FOR j IN
        SELECT * FROM stint.jobs AS l
        WHERE (l.leased_until < now OR l.worker_id = ANY (dead)) AND l.worker_id <> ALL (spared)
    LOOP
        -- A disconnected worker may still be running. The fence makes it safe to take its transactional jobs at
        -- once; any other job waits for its lease to run out, and next_at notes when that is.
        IF j.leased_until >= now AND NOT (j._guarantee = 't' AND j.worker_id = ANY (disconnected)) THEN
            next_at := next_at || jsonb_build_object(
                j.worker_id, least(j.leased_until, (next_at ->> j.worker_id::text)::timestamptz));
            CONTINUE;
        END IF;
        BEGIN
            SELECT * INTO id, queue, attempt, correlation_id, worker, answer, reason
            FROM stint._rescue_job(j.id, j._lease_token, j.leased_until);
        EXCEPTION WHEN OTHERS THEN
            -- The job keeps its lease, so it does not run again, and the other jobs are still rescued.
            RAISE WARNING 'stint cannot rescue job %: %', j.id, SQLERRM USING HINT = 'Run "stint doctor".';
            id := NULL;
        END;
        IF id IS NOT NULL THEN
            RETURN NEXT;
        ELSE
            next_at := next_at || jsonb_build_object(j.worker_id, now);
        END IF;
    END LOOP;

    -- Forget each dead worker that has no leases left, and note when to come back for the others.
    WITH locked AS (
        SELECT w.id FROM stint.workers AS w WHERE w.id = ANY (dead) AND w.seen_at <= now FOR UPDATE SKIP LOCKED
    ), waiting AS (
        UPDATE stint.workers AS w SET _rescue_at = (next_at ->> w.id::text)::timestamptz
        FROM locked AS l WHERE w.id = l.id AND next_at ? w.id::text
    )
    DELETE FROM stint.workers AS w USING locked AS l WHERE w.id = l.id AND NOT next_at ? w.id::text;
    IF NOT small THEN
        UPDATE stint._chores AS c SET due_at = now + least((clock_timestamp() - now) * 100, interval '1 minute')
        WHERE c.name = 'rescue';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._rescue IS
    'Ends the leases that have run out, and those on transactional jobs whose worker''s connection has closed. '
    'Access: worker.';
