-- Each child's end leaves a note, which brings the flow back here.
CREATE OR REPLACE FUNCTION stint._advance_undo(j stint.jobs) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    ending jsonb := j._extras -> 'undoing';
    s stint._steps;
    undo stint.jobs;
BEGIN
    IF NOT stint._stop_children(j.id) THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = j.id
                    AND c.reason IS DISTINCT FROM 'unrecorded') THEN
        RETURN true;
    END IF;

    FOR s IN
        SELECT * FROM stint._steps AS l
        WHERE l.job_id = j.id AND l.seq < coalesce((ending -> 'below')::integer, 2147483647)
          AND l.undo_queue IS NOT NULL ORDER BY l.seq DESC
    LOOP
        IF s.children IS NOT NULL AND NOT EXISTS (
            SELECT FROM stint._children AS c WHERE c.flow_id = j.id AND c.step = s.seq AND c.effect) THEN
            UPDATE stint._steps AS l SET undo_id = 0 WHERE l.job_id = j.id AND l.seq = s.seq;
            CONTINUE;
        END IF;
        -- So that the undo job can read the result of a child that the flow never heard from.
        PERFORM stint._take_answer(j.id, s.seq) WHERE s.children IS NOT NULL AND s.state = 'waiting';

        SELECT s.undo_queue, s.undo_payload, j.tenant, j.priority, coalesce(j.correlation_id, j.id::text), 'stint',
               jsonb_build_object('flow', j.id, 'step', s.name), '{"parent": true, "undoes": true}'
        INTO undo.queue, undo.payload, undo.tenant, undo.priority, undo.correlation_id, undo.producer, undo.metadata,
             undo._extras;
        undo.id := stint._insert_job(undo);
        INSERT INTO stint._children (child_id, flow_id, step, n) VALUES (undo.id, j.id, s.seq, 0);
        UPDATE stint._steps AS l SET undo_id = undo.id WHERE l.job_id = j.id AND l.seq = s.seq;
        UPDATE stint._waiting_jobs AS w SET _extras = jsonb_set(w._extras, '{undoing, below}', to_jsonb(s.seq))
        WHERE w.id = j.id;
        RETURN true;
    END LOOP;

    DELETE FROM stint._waiting_jobs AS w WHERE w.id = j.id;
    j._extras := j._extras - 'undoing' || '{"flow": false}';
    j.options := nullif(ending -> 'options', 'null');
    IF ending ? 'reason' THEN
        PERFORM stint._bury(j, ending ->> 'reason', ending ->> 'worker', NULL);
    ELSE
        PERFORM stint._finish(j, ending ->> 'state', ending ->> 'worker');
    END IF;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._advance_undo IS
    'Takes the undo of a flow that the caller has locked one step further: stops its children, enqueues the next '
    'undo job, or ends it. Returns false if it is to be called again.';
