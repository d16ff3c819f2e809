-- The caller has locked the schedule, and stores the result. Ticks that were fired ahead of time stay in _fired.
CREATE OR REPLACE FUNCTION stint._rewind_schedule(s stint.schedules, now timestamptz) RETURNS stint.schedules
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
BEGIN
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('rewind_schedule', s.queue,
            jsonb_build_object('schedule', s.name, 'clock_was', greatest(s._planned_at, s.last_tick)));
    IF s.last_tick > now THEN
        s._fired := s._fired + tstzmultirange(tstzrange(s.last_tick, s.last_tick, '[]'));
        s.last_tick := NULL;
    END IF;
    IF s.last_skipped > now THEN
        s.last_skipped := NULL;
    END IF;
    -- A job that is due by the wrong clock would hold up every tick until then.
    UPDATE stint.jobs AS j SET run_at = now
    WHERE j.id = (SELECT l.id FROM stint.jobs AS l
                  WHERE s.skip_if_unfinished AND l.id = s.last_job_id AND l.created_at > now AND l.leased_until IS NULL
                  FOR UPDATE SKIP LOCKED);
    RETURN s;
END
$$;

COMMENT ON FUNCTION stint._rewind_schedule IS
    'Lets a schedule tick from now on, after the database''s clock has gone back.';
