CREATE OR REPLACE FUNCTION stint._drop_due_ticks(s stint.schedules) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    first_tick timestamptz := coalesce(s.next_at, s._paused_from);
BEGIN
    IF first_tick <= clock_timestamp() THEN
        PERFORM stint._note_gap(s, CASE WHEN s.paused THEN 'paused' ELSE 'changed' END, first_tick);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._drop_due_ticks IS
    'Records the due ticks of a locked schedule whose timing is about to be replaced or removed.';
