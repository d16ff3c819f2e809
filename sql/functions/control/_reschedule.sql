-- The answer for each job is one of
--   rescheduled
--   too_late       it is past its expiry; or it would be put off, and a newer job of its debounce key is to run last
--   expires_first  the new time is after its expiry
CREATE OR REPLACE FUNCTION stint._reschedule(ids bigint[], new_run_at timestamptz, new_priority integer)
RETURNS TABLE (id bigint, answer text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := clock_timestamp();
    put_off boolean := coalesce(new_run_at > now, false);
    all_ids bigint[];
    answers text[];
    moving bigint[];
    queues text[];
    keys text[];
BEGIN
    SELECT array_agg(a.id), array_agg(a.answer), array_agg(a.id) FILTER (WHERE a.answer = 'rescheduled')
    INTO all_ids, answers, moving
    FROM (SELECT j.id, CASE
              WHEN (j.options ->> 'expires_at')::timestamptz <= now THEN 'too_late'
              WHEN (j.options ->> 'expires_at')::timestamptz < new_run_at THEN 'expires_first'
              WHEN put_off AND j.debounce_key IS NOT NULL AND (
                  SELECT bool_or(r.id > j.id) FROM stint._rivals(
                      j.queue, stint._debounce_slot(j.debounce_key, j._extras ->> 'topic'),
                      stint._named_tenant(j.tenant, j._extras)) AS r) THEN 'too_late'
              ELSE 'rescheduled' END AS answer
          FROM stint._live_jobs AS j WHERE j.id = ANY (ids) OFFSET 0) AS a;

    -- A job that waits for others runs when both its wait and its new delay are over.
    UPDATE stint._waiting_jobs AS w
    SET run_at = coalesce(new_run_at, w.run_at), priority = coalesce(new_priority, w.priority),
        _lane = stint._lane(coalesce(new_priority, w.priority), w.tenant)
    WHERE w.id = ANY (moving);

    -- A flow then passes through its function again, which frees one whose code no longer has that wait.
    INSERT INTO stint._wait_notes (kind, job_id, due_at, queue)
    SELECT 'alarm', w.id, new_run_at, '' FROM stint._waiting_jobs AS w
    WHERE w.id = ANY (moving) AND new_run_at IS NOT NULL AND w._extras ? 'awaits';

    WITH moved AS (
        UPDATE stint.jobs AS j
        SET run_at = coalesce(new_run_at, j.run_at), priority = coalesce(new_priority, j.priority),
            _lane = stint._lane(coalesce(new_priority, j.priority), j.tenant),
            -- A job that is put off leaves its line, and joins it again when it is due.
            _parked = j._parked AND NOT (put_off AND j.ordering_key IS NOT NULL),
            -- The new time becomes a debounced job's first, which max_debounce never brings forward.
            _extras = CASE WHEN new_run_at IS NULL THEN j._extras ELSE nullif(j._extras - 'first_run_at', '{}') END
        WHERE j.id = ANY (moving)
        RETURNING j.queue, j.ordering_key, j.id
    ), turns AS (
        -- It may have been first in its line, with the others parked behind it.
        INSERT INTO stint._turns (queue, ordering_key)
        SELECT DISTINCT m.queue, m.ordering_key FROM moved AS m WHERE put_off AND m.ordering_key IS NOT NULL
    )
    SELECT array_agg(m.queue), array_agg(m.ordering_key), array_agg(m.id) INTO queues, keys, moving FROM moved AS m;
    PERFORM stint._join_lines(queues, keys, moving);

    -- Workers are waiting for the old time, and their cursors may be past the new one.
    PERFORM pg_notify('stint', q) FROM (SELECT DISTINCT unnest(queues)) AS d (q)
    WHERE current_setting('stint.notify', true) IS DISTINCT FROM 'off';
    RETURN QUERY SELECT * FROM unnest(all_ids, answers);
END
$$;

COMMENT ON FUNCTION stint._reschedule IS
    'Moves jobs that the caller has locked with stint._lock_unleased, and answers for each. A null changes nothing.';
