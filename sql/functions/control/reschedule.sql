CREATE OR REPLACE FUNCTION stint.reschedule(
    id bigint, run_at timestamptz DEFAULT NULL, priority integer DEFAULT NULL, note text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
AS $$
#variable_conflict use_variable
DECLARE
    state text;
    answer text;
    was record;
BEGIN
    PERFORM stint._check_reschedule(run_at, priority);
    -- It may lose its lease, or be replayed, between the two looks.
    WHILE stint._lock_unleased(ARRAY[id], wait => true) = '{}' LOOP
        state := stint._state(id);
        CONTINUE WHEN state IN ('waiting', 'scheduled', 'ready');
        RETURN CASE WHEN state IS NULL THEN 'not_found' WHEN state = 'running' THEN 'running' ELSE 'too_late' END;
    END LOOP;

    SELECT j.queue, j.run_at, j.priority, j.options ->> 'expires_at' AS expires_at INTO was
    FROM stint._live_jobs AS j WHERE j.id = id;
    SELECT r.answer INTO answer FROM stint._reschedule(ARRAY[id], run_at, priority) AS r;
    IF answer = 'expires_first' THEN
        RAISE EXCEPTION 'job % would expire before it is due', id USING ERRCODE = 'ST400',
            HINT = format('Give a run_at up to its expiry, %s, or cancel it and enqueue a new job.', was.expires_at);
    ELSIF answer = 'rescheduled' THEN
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('reschedule', was.queue, id, note, jsonb_strip_nulls(jsonb_build_object(
            'run_at', run_at, 'priority', priority, 'old_run_at', was.run_at, 'old_priority', was.priority)));
    END IF;
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.reschedule IS
    'Gives a job that holds no lease a new time, a new priority or both; a null leaves that value as it is. '
    'Returns rescheduled, running, too_late or not_found. Access: producer.';
