-- A schedule that was last moved on in the future is included: the clock has gone back, and the plan for it will
-- have no ticks and an earlier next_at.
CREATE OR REPLACE FUNCTION stint._due_schedules(OUT now timestamptz, OUT due jsonb)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
AS $$
BEGIN
    now := clock_timestamp();
    SELECT coalesce(jsonb_agg(d ORDER BY d.next_at, d.name), '[]') INTO due
    FROM (SELECT s.name, s.cron, s.zone, s.missed, s.max_missed, s.skip_if_unfinished, s.next_at
          FROM stint.schedules AS s
          WHERE s.next_at <= now
             OR s.next_at IS NOT NULL AND greatest(s._planned_at, s.last_tick) > now + interval '1 minute') AS d;
END
$$;

COMMENT ON FUNCTION stint._due_schedules IS
    'The time, and the schedules that have a tick due, for a worker to plan stint._fire_schedules from. '
    'Access: worker.';
