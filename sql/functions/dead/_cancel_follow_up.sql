CREATE OR REPLACE FUNCTION stint._cancel_follow_up(follow_up bigint, why text) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    d stint.dead_letters;
BEGIN
    -- The caller's transaction may stay open, so it must not lock a follow-up that has to go on.
    IF stint._follow_up_started(follow_up) THEN
        RETURN false;
    END IF;
    SELECT * INTO j FROM stint.jobs AS l WHERE l.id = follow_up AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        -- One that has died could otherwise be replayed later.
        SELECT * INTO d FROM stint.dead_letters AS l WHERE l.id = follow_up FOR UPDATE SKIP LOCKED;
        j := stint._job_of(d);
    END IF;
    IF j.id IS NULL THEN
        RETURN EXISTS (SELECT FROM stint.finished_jobs AS f
                       WHERE f.id = follow_up AND f.state <> 'succeeded' AND NOT f.possible_duplicate);
    ELSIF stint._follow_up_started(follow_up) THEN
        RETURN false;
    END IF;

    DELETE FROM stint.jobs AS l WHERE l.id = follow_up;
    DELETE FROM stint.dead_letters AS l WHERE l.id = follow_up;
    PERFORM stint._finish(j, 'cancelled', d.worker);
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('cancel', j.queue, follow_up, why, '{"answer": "cancelled"}');
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._cancel_follow_up IS
    'Cancels a follow-up that has not started. Returns whether it is now certain to have no effect.';
