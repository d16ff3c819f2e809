CREATE OR REPLACE FUNCTION stint._withdraw_follow_up(dead_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    why constant text := format('job %s had its effect after all', dead_id);
    follow_up bigint;
BEGIN
    -- The row is locked while an open transaction cancels the follow-up, which must not hold a worker up.
    SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f
    WHERE f.job_id = dead_id AND f.succeeded_at IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f WHERE f.job_id = dead_id;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    ELSIF stint._cancel_follow_up(follow_up, why) THEN
        DELETE FROM stint._follow_ups AS f WHERE f.job_id = dead_id;
        RETURN;
    ELSE
        -- stint._on_end deletes the row if the follow-up still ends with no effect.
        UPDATE stint._follow_ups AS f SET succeeded_at = clock_timestamp() WHERE f.job_id = dead_id;
    END IF;

    -- A transactional attempt rolls back when it is stopped. An outside one would be left half done.
    WITH stoppable AS (
        SELECT j.id, j.queue FROM stint.jobs AS j
        WHERE j.id = follow_up AND (j._guarantee = 't' OR NOT stint._follow_up_started(follow_up))
    ), requested AS (
        INSERT INTO stint._cancellations (job_id) SELECT s.id FROM stoppable AS s
    )
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'cancel', s.queue, s.id, why, '{"answer": "requested"}' FROM stoppable AS s;
END
$$;

COMMENT ON FUNCTION stint._withdraw_follow_up IS
    'For a dead letter that turns out to have had its effect: '
    'cancels its follow-up, or notes for "stint doctor" that it is too late.';
