CREATE OR REPLACE FUNCTION stint._until_tick(after timestamptz) RETURNS double precision
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- As in stint._due_schedules, a schedule that the clock has gone back on is due.
    IF after = '-infinity' AND clock_timestamp() + interval '1 minute' <
       (SELECT max(greatest(s._planned_at, s.last_tick)) FROM stint.schedules AS s WHERE s.next_at IS NOT NULL) THEN
        RETURN 0;
    END IF;
    RETURN least(3600, (SELECT extract(epoch FROM min(s.next_at) - clock_timestamp())
                        FROM stint.schedules AS s WHERE s.next_at > after));
END
$$;

COMMENT ON FUNCTION stint._until_tick IS
    'Seconds until the first tick after a given time, and an hour at most. Negative if that tick is due. '
    'Access: worker.';
