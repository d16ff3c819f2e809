CREATE OR REPLACE FUNCTION stint._tell_waiters(note stint._wait_notes) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    page_size constant integer := 500;
    succeeded boolean := (SELECT f.state = 'succeeded' FROM stint._blocker_facts AS f WHERE f.id = note.job_id LIMIT 1);
    page record;
BEGIN
    SELECT count(*) AS waiters, max(p.job_id) AS last_id,
           array_agg(p.job_id) FILTER (WHERE succeeded AND p.decisive) AS free
    INTO page
    FROM (SELECT l.job_id, l.decisive FROM stint._pending_blockers AS l
          WHERE l.blocker_id = note.job_id AND l.job_id > note.waiter_id ORDER BY l.job_id LIMIT page_size) AS p;
    IF page.free IS NOT NULL THEN
        PERFORM stint._release_waiters(page.free);
    END IF;

    -- A part that watches another blocker finds this one when that has ended, unless this one cancels the job, or
    -- counts by a death that a replay may undo.
    INSERT INTO stint._wait_notes (kind, job_id, part, blocker_id)
    SELECT 'check', p.job_id, p.part, CASE WHEN p.regardless AND note.died_at >= p.since THEN note.job_id END
    FROM stint._pending_blockers AS p
    WHERE p.blocker_id = note.job_id AND p.job_id > note.waiter_id AND p.job_id <= page.last_id
      AND (p.watched = note.job_id
           OR NOT p.regardless AND note.died_at IS NULL AND succeeded IS NOT TRUE
           OR p.regardless AND note.died_at >= p.since);

    IF page.waiters = page_size THEN
        INSERT INTO stint._wait_notes (kind, job_id, waiter_id, died_at)
        VALUES ('ended', note.job_id, page.last_id, note.died_at);
    END IF;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._tell_waiters IS
    'Passes a job''s ending on to one page of its waiters, and leaves a note for the next page. No lock puts it off.';
