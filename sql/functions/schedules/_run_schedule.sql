CREATE OR REPLACE FUNCTION stint._run_schedule(schedule text, why text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
    job bigint;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE;
    IF FOUND THEN
        job := stint._tick_job(s, clock_timestamp());
        UPDATE stint.schedules AS l SET last_job_id = job, _last_state = NULL WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, job_id, details)
        VALUES ('run_schedule', why, s.queue, job, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN job;
END
$$;

COMMENT ON FUNCTION stint._run_schedule IS
    'Enqueues a schedule''s job now, beside its ticks, and returns its id; null if there is no such schedule. '
    'Access: operator, worker.';
