-- skipped and skipped_until are the number and the last of the pause's ticks.
CREATE OR REPLACE FUNCTION stint._resume_schedule(
    schedule text, seen_cron text, seen_zone text, next_tick timestamptz, why text DEFAULT NULL,
    skipped bigint DEFAULT NULL, skipped_until timestamptz DEFAULT NULL
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l
    WHERE l.name = schedule AND l.cron = seen_cron AND l.zone = seen_zone FOR UPDATE;
    IF s.paused THEN
        IF s._paused_from < next_tick THEN
            PERFORM stint._note_gap(s, 'paused', s._paused_from, skipped_until, skipped);
        END IF;
        UPDATE stint.schedules AS l
        SET paused = false, next_at = CASE WHEN NOT l.removed THEN next_tick END, _paused_from = NULL,
            _planned_at = clock_timestamp()
        WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, details)
        VALUES ('resume_schedule', why, s.queue, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN s.name IS NOT NULL;
END
$$;

COMMENT ON FUNCTION stint._resume_schedule IS
    'Lets a paused schedule tick again. '
    'Returns false if it no longer has the timing that next_tick was worked out from. Access: operator, worker.';
