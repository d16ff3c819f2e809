-- The caller has locked the schedule. last_tick and ticks are null where no worker has counted them.
CREATE OR REPLACE FUNCTION stint._note_gap(
    s stint.schedules, cause text, first_tick timestamptz, last_tick timestamptz DEFAULT NULL, ticks bigint DEFAULT NULL
) RETURNS jsonb
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    named jsonb := jsonb_build_object('schedule', s.name);
    gap jsonb := jsonb_strip_nulls(
        jsonb_build_object('cause', cause, 'first', first_tick, 'last', last_tick, 'ticks', ticks));
    whole jsonb;
    entry bigint;
BEGIN
    -- A slow job can cost a tick every second, so an hour of those share one entry.
    IF cause = 'unfinished' THEN
        SELECT gap || jsonb_build_object('first', l.last_gap -> 'first',
                                         'ticks', (l.last_gap -> 'ticks')::bigint + ticks), l._gap_entry
        INTO whole, entry
        FROM stint.schedules AS l
        WHERE l.name = s.name AND l.last_gap ->> 'cause' = cause
          AND first_tick - (l.last_gap ->> 'first')::timestamptz BETWEEN interval '0' AND interval '3599 s';
        UPDATE stint.audit_log AS a SET details = named || whole WHERE a.id = entry RETURNING a.id INTO entry;
    END IF;
    IF entry IS NULL THEN
        whole := gap;
        INSERT INTO stint.audit_log (action, queue, details) VALUES ('skip_ticks', s.queue, named || gap)
        RETURNING id INTO entry;
    END IF;
    UPDATE stint.schedules AS l
    SET skipped_ticks = l.skipped_ticks + coalesce(ticks, 1), last_gap = whole, _gap_entry = entry
    WHERE l.name = s.name;
    RETURN named || gap;
END
$$;

COMMENT ON FUNCTION stint._note_gap IS
    'Records ticks that got no job, on their schedule and in the audit log, and describes them.';
