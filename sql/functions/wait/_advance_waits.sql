-- stint._look calls this whenever a note is due, so every worker does this work, whichever queues it serves. One does
-- it at a time, in short turns, and a worker that has jobs to run rests between looks for far longer than they take.
-- So a cancellation that runs down a long chain, or the release of very many waiters, holds up no other job.
CREATE OR REPLACE FUNCTION stint._advance_waits() RETURNS timestamptz
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = on
SET jit = off
AS $$
DECLARE
    stop_at timestamptz := clock_timestamp() + interval '25 milliseconds';
    now timestamptz;
    tids tid[];
    alarms bigint[];
    note stint._wait_notes;
    done boolean;
BEGIN
    IF NOT pg_try_advisory_xact_lock(1937008947, 16) THEN
        RETURN clock_timestamp() + interval '10 milliseconds';
    END IF;

    LOOP
        now := clock_timestamp();
        SELECT array_agg(n.ctid), array_agg(n.job_id) FILTER (WHERE n.kind = 'alarm') INTO tids, alarms
        FROM (SELECT l.ctid, l.job_id, l.kind FROM stint._wait_notes AS l
              WHERE l.due_at <= now ORDER BY l.due_at, l.id LIMIT 200 FOR UPDATE SKIP LOCKED) AS n;
        IF tids IS NULL THEN
            RETURN (SELECT min(n.due_at) FROM stint._wait_notes AS n WHERE n.due_at > now);
        ELSIF alarms IS NOT NULL THEN
            PERFORM stint._release_waiters(alarms);
        END IF;
        -- Most jobs that fail have no waiter.
        DELETE FROM stint._wait_notes AS n
        WHERE n.ctid = ANY (tids) AND n.kind = 'ended'
          AND (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = n.job_id LIMIT 1) IS NULL;

        FOR note IN SELECT * FROM stint._wait_notes AS n WHERE n.ctid = ANY (tids) ORDER BY n.id LOOP
            done := CASE note.kind
                WHEN 'ended' THEN stint._tell_waiters(note)
                WHEN 'check' THEN stint._check_waiter(note)
                WHEN 'flow' THEN stint._check_flow(note.job_id)
                WHEN 'alarm' THEN NOT EXISTS (SELECT FROM stint._waiting_jobs AS w
                                              WHERE w.id = note.job_id AND NOT w._extras ? 'undoing') END;
            IF done THEN
                DELETE FROM stint._wait_notes AS n WHERE n.due_at = note.due_at AND n.id = note.id;
            ELSE
                -- The lock may be that of a transaction which stays open for minutes.
                UPDATE stint._wait_notes AS n
                SET tries = n.tries + 1, due_at = clock_timestamp() + interval '2 ms' * (1 << least(n.tries, 9))
                WHERE n.due_at = note.due_at AND n.id = note.id;
            END IF;
            EXIT WHEN clock_timestamp() > stop_at;
        END LOOP;
        EXIT WHEN clock_timestamp() > stop_at;
    END LOOP;

    IF current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN now;
EXCEPTION WHEN OTHERS THEN
    -- The look goes on, so jobs that wait for nothing still run.
    RAISE WARNING 'stint cannot release waiting jobs: %', SQLERRM USING HINT = 'Run "stint doctor".';
    RETURN clock_timestamp() + interval '1 second';
END
$$;

COMMENT ON FUNCTION stint._advance_waits IS
    'Applies the notes that are due, for about 25 ms at most. Returns when to call it again; null if it has no note.';
