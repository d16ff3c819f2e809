-- definition has the columns that a user sets, and next_at: the first tick from now. That is
-- used only if the timing has changed, so that setting a schedule again loses no tick.
CREATE OR REPLACE FUNCTION stint._put_schedule(definition jsonb, new_source text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    d stint.schedules := jsonb_populate_record(NULL::stint.schedules, definition - 'payload');
    old stint.schedules;
    same_timing boolean;
BEGIN
    -- Read apart, or a payload of JSON null would become SQL's.
    d.payload := definition -> 'payload';
    IF octet_length(d.payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size', format('schedule "%s": ', d.name));
    END IF;
    -- Most calls change nothing, and must not lock a row that is about to tick.
    PERFORM FROM stint.schedules AS s
    WHERE s.name = d.name AND NOT s.removed
      AND (s.cron, s.zone, s.queue, s.payload, s.missed, s.max_missed, s.skip_if_unfinished, s.source)
          IS NOT DISTINCT FROM
          (d.cron, d.zone, d.queue, d.payload, d.missed, d.max_missed, d.skip_if_unfinished, new_source);
    IF FOUND THEN
        RETURN false;
    END IF;

    SELECT * INTO old FROM stint.schedules AS s WHERE s.name = d.name FOR UPDATE;
    same_timing := (old.cron, old.zone) = (d.cron, d.zone) AND NOT old.removed;
    IF NOT same_timing THEN
        PERFORM stint._drop_due_ticks(old);
    END IF;
    INSERT INTO stint.schedules AS s (
        name, cron, zone, queue, payload, missed, max_missed, skip_if_unfinished, source, next_at, _planned_at)
    VALUES (d.name, d.cron, d.zone, d.queue, d.payload, d.missed, d.max_missed, d.skip_if_unfinished, new_source,
            d.next_at, clock_timestamp())
    ON CONFLICT (name) DO UPDATE
    SET cron = d.cron, zone = d.zone, queue = d.queue, payload = d.payload,
        missed = d.missed, max_missed = d.max_missed,
        skip_if_unfinished = d.skip_if_unfinished, source = new_source, removed = false,
        next_at = CASE WHEN s.paused THEN NULL WHEN same_timing THEN s.next_at ELSE d.next_at END,
        _paused_from = CASE WHEN NOT s.paused THEN NULL WHEN same_timing THEN s._paused_from ELSE d.next_at END,
        _planned_at = CASE WHEN same_timing THEN s._planned_at ELSE excluded._planned_at END,
        _fired = CASE WHEN same_timing THEN s._fired ELSE '{}' END;
    INSERT INTO stint.audit_log (action, note, queue, details)
    VALUES ('set_schedule', why, d.queue,
            definition - '{name,queue,payload,next_at}'::text[]
            || jsonb_build_object('schedule', d.name, 'source', new_source));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._put_schedule IS
    'Makes or changes a schedule, keeping its pause and its history. Returns false if it was so already.';
