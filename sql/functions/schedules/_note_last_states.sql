CREATE OR REPLACE FUNCTION stint._note_last_states() RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- The lock lasts as long as the pruning, so leave a schedule that is about to tick.
    WITH ended AS (
        SELECT s.name, f.state FROM stint.schedules AS s JOIN stint.finished_jobs AS f ON f.id = s.last_job_id
        WHERE s._last_state IS NULL AND coalesce(s.next_at > clock_timestamp() + interval '5 seconds', true)
        FOR UPDATE OF s SKIP LOCKED
    )
    UPDATE stint.schedules AS s SET _last_state = e.state FROM ended AS e WHERE s.name = e.name;
END
$$;

COMMENT ON FUNCTION stint._note_last_states IS
    'Keeps how each schedule''s last job ended, since its next tick may be further off than that job''s history lasts.';
