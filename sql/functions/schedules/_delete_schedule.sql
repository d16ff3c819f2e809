CREATE OR REPLACE FUNCTION stint._delete_schedule(schedule text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_undeclared(schedule);
    PERFORM stint._drop_due_ticks(k.s)
    FROM (SELECT l FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE) AS k (s);
    WITH deleted AS (DELETE FROM stint.schedules AS s WHERE s.name = schedule RETURNING s.queue, s.cron, s.zone)
    INSERT INTO stint.audit_log (action, note, queue, details)
    SELECT 'delete_schedule', why, d.queue, jsonb_build_object('schedule', schedule, 'cron', d.cron, 'zone', d.zone)
    FROM deleted AS d;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._delete_schedule IS
    'Deletes a schedule, and leaves its jobs. Returns false if there was none. Access: operator, worker.';
