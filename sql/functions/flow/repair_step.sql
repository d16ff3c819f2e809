CREATE OR REPLACE FUNCTION stint.repair_step(id bigint, step text, result jsonb, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    queue text;
    s stint._steps;
BEGIN
    IF octet_length(result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    SELECT d.queue INTO queue FROM stint.dead_letters AS d WHERE d.id = id AND d.reason <> 'undone' FOR UPDATE;
    IF NOT FOUND AND stint._lock_unleased(ARRAY[id], wait => true) <> '{}' THEN
        SELECT j.queue INTO queue FROM stint._live_jobs AS j WHERE j.id = id;
    END IF;
    IF queue IS NULL THEN
        RETURN CASE WHEN stint._state(id) IS NULL THEN 'not_found'
                    WHEN stint._is_live(stint._state(id)) THEN 'running' ELSE 'too_late' END;
    END IF;

    SELECT * INTO s FROM stint._steps AS l WHERE l.job_id = id AND l.name = step;
    IF NOT FOUND OR s.kind = 'call_many' OR s.state NOT IN ('done', 'begun', 'erased') THEN
        RETURN CASE WHEN FOUND THEN 'no_result' ELSE 'no_step' END;
    END IF;
    UPDATE stint._steps AS l
    SET state = 'done', result = result, finished_at = coalesce(l.finished_at, clock_timestamp())
    WHERE l.job_id = id AND l.seq = s.seq;
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('repair_step', queue, id, note, jsonb_build_object('step', step, 'old_payload', s.result));
    RETURN 'repaired';
END
$$;

COMMENT ON FUNCTION stint.repair_step IS
    'Replaces the result of a flow''s step, and keeps the old one in the audit log. Returns repaired, running, '
    'too_late, not_found, no_step, or no_result (the step is waiting, has failed, or has many children). '
    'Access: operator.';
