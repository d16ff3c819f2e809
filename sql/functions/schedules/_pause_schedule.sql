CREATE OR REPLACE FUNCTION stint._pause_schedule(schedule text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE;
    IF NOT s.paused THEN
        UPDATE stint.schedules AS l SET paused = true, next_at = NULL, _paused_from = l.next_at
        WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, details)
        VALUES ('pause_schedule', why, s.queue, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN s.name IS NOT NULL;
END
$$;

COMMENT ON FUNCTION stint._pause_schedule IS
    'Stops a schedule''s ticks. Returns false if there is no such schedule. Access: operator, worker.';
