CREATE OR REPLACE FUNCTION stint.cancel(id bigint, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    answer text := 'cancelled';
    j stint.jobs;
    was_due boolean := EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = id AND l.run_at <= clock_timestamp());
BEGIN
    -- The caller's transaction may stay open, so it must not lock a row that a worker needs. A running job gets a
    -- request in stint._cancellations instead, which its worker learns of from stint._heartbeat.
    j := stint._take_idle(id);
    IF j.id IS NOT NULL THEN
        PERFORM stint._finish(j, 'cancelled', NULL);
        PERFORM stint._note_unrun(ARRAY[id]) WHERE was_due;
        IF j._extras ? 'flow' AND stint._state(id) = 'waiting' THEN
            answer := 'requested';
        END IF;
    ELSE
        SELECT * INTO j FROM stint._live_jobs AS l WHERE l.id = id;
        IF NOT FOUND THEN
            PERFORM stint._await_standby();
            RETURN CASE coalesce(stint._state(id), '')
                WHEN '' THEN 'not_found' WHEN 'cancelled' THEN 'cancelled' ELSE 'too_late' END;
        END IF;
        INSERT INTO stint._cancellations (job_id) VALUES (id);
        answer := 'requested';
    END IF;
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('cancel', j.queue, id, note, jsonb_build_object('answer', answer));
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.cancel IS
    'Cancels a job. Returns cancelled, requested (it is running and may yet finish, or is a flow that is being '
    'undone), too_late or not_found. Access: producer.';
