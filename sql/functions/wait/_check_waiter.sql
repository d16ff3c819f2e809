CREATE OR REPLACE FUNCTION stint._check_waiter(note stint._wait_notes) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    w stint._watches;
    seen record;
    alone boolean;
BEGIN
    SELECT * INTO j FROM stint._waiting_jobs AS l WHERE l.id = note.job_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stint._waiting_jobs AS l WHERE l.id = note.job_id);
    END IF;
    SELECT * INTO w FROM stint._watches AS l WHERE l.job_id = j.id AND l.part = note.part;
    IF NOT FOUND THEN
        RETURN true;
    END IF;

    IF note.blocker_id <> w.watched AND note.blocker_id = ANY (w.pending) THEN
        UPDATE stint._watches AS l SET pending = array_remove(l.pending, note.blocker_id)
        WHERE l.job_id = j.id AND l.part = w.part;
        RETURN true;
    END IF;

    seen := stint._read_pending(array_remove(w.pending, note.blocker_id), w.regardless);
    IF seen.cancels IS NOT NULL OR seen.lost IS NOT NULL THEN
        -- After a bad restore two jobs may share an id. Ending this one would then raise, and hold up the rest.
        IF (SELECT count(*) FROM stint.all_jobs AS a WHERE a.id = j.id) > 1 THEN
            RETURN false;
        END IF;
        DELETE FROM stint._waiting_jobs AS l WHERE l.id = j.id;
        PERFORM stint._fail_waiter(j, coalesce(seen.cancels, seen.lost), lost => seen.cancels IS NULL);
        RETURN true;
    END IF;

    alone := w.decisive OR NOT EXISTS (SELECT FROM stint._watches AS l WHERE l.job_id = j.id AND l.part <> w.part);
    IF seen.holding IS NULL AND alone THEN
        RETURN stint._release_waiters(ARRAY[j.id]) <> '{}';
    ELSIF seen.holding IS NULL THEN
        DELETE FROM stint._watches AS l WHERE l.job_id = j.id AND l.part = w.part;
        -- A worker whose snapshot still has this part must fail to lock the job, or neither would release it.
        UPDATE stint._waiting_jobs AS l SET _wakes = true WHERE l.id = j.id;
        RETURN true;
    END IF;

    -- Watching the middle one halves what is left, whether the rest end in ascending order or in descending.
    IF w.watched <> ALL (seen.holding) THEN
        w.watched := seen.holding[cardinality(seen.holding) / 2 + 1];
    END IF;
    UPDATE stint._watches AS l
    SET pending = seen.holding, watched = w.watched, decisive = alone AND cardinality(seen.holding) = 1
    WHERE l.job_id = j.id AND l.part = w.part AND l.pending <> seen.holding;
    RETURN stint._mark_blocker(w.watched);
END
$$;

COMMENT ON FUNCTION stint._check_waiter IS
    'Brings one part of a waiter''s blockers up to date, and releases or ends the waiter if that follows. '
    'Returns false if a lock was in the way.';
