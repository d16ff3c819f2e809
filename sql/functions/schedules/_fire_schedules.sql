-- Each plan is a row of stint._due_schedules, with the ticks that get a job, those before them that get none, and
-- the tick that comes after. Moving next_at in the transaction that enqueues is what makes a tick one job: of the
-- workers that made the same plan, one finds the row as it was. No lock is held while a worker thinks, so one that
-- freezes delays nothing.
CREATE OR REPLACE FUNCTION stint._fire_schedules(plans jsonb, OUT moved integer, OUT gaps jsonb)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    p record;
    s stint.schedules;
    tick timestamptz;
    held_up timestamptz[];
BEGIN
    moved := 0;
    gaps := '[]';
    FOR p IN
        SELECT * FROM jsonb_to_recordset(plans) AS r (
            name text, cron text, zone text, next_at timestamptz, ticks timestamptz[], then_at timestamptz,
            skipped bigint, skipped_until timestamptz)
    LOOP
        SELECT * INTO s FROM stint.schedules AS l
        WHERE l.name = p.name AND l.cron = p.cron AND l.zone = p.zone AND l.next_at = p.next_at FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        moved := moved + 1;

        IF greatest(s._planned_at, s.last_tick) > now + interval '1 minute' THEN
            s := stint._rewind_schedule(s, now);
        END IF;
        IF p.next_at < coalesce(p.ticks[1], p.then_at) THEN
            gaps := gaps || stint._note_gap(s, 'missed', p.next_at, p.skipped_until, p.skipped);
        END IF;

        -- A change of timing that raced with a tick, or a clock that went back, may have put next_at on one again.
        p.ticks := ARRAY(SELECT t FROM unnest(p.ticks) AS t
                         WHERE t > coalesce(s.last_tick, '-infinity') AND NOT t <@ s._fired ORDER BY t);
        IF s.skip_if_unfinished THEN
            held_up := p.ticks;
            IF NOT EXISTS (SELECT FROM stint._live_jobs AS j WHERE j.id = s.last_job_id) THEN
                held_up := held_up[:cardinality(held_up) - 1];
            END IF;
            p.ticks := p.ticks[cardinality(held_up) + 1:];
            IF held_up <> '{}' THEN
                s.last_skipped := held_up[cardinality(held_up)];
                gaps := gaps || stint._note_gap(s, 'unfinished', held_up[1], s.last_skipped, cardinality(held_up));
            END IF;
        END IF;

        FOREACH tick IN ARRAY p.ticks LOOP
            s.last_job_id := stint._tick_job(s, tick);
            s.last_tick := tick;
            s._last_state := NULL;
        END LOOP;
        IF p.ticks <> '{}' THEN
            SELECT range_agg(k.span) INTO s._fired
            FROM (SELECT span FROM unnest(s._fired + tstzmultirange(tstzrange(p.ticks[1], p.then_at))) AS span
                  ORDER BY span DESC LIMIT 32) AS k;
        END IF;
        UPDATE stint.schedules AS l
        SET next_at = p.then_at, _planned_at = now, _fired = s._fired, last_tick = s.last_tick,
            last_skipped = s.last_skipped, last_job_id = s.last_job_id, _last_state = s._last_state
        WHERE l.name = s.name;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._fire_schedules IS
    'Enqueues the jobs of due ticks and moves their schedules on, unless another worker has. '
    'Returns how many it moved, and their ticks that got no job. Access: worker.';
