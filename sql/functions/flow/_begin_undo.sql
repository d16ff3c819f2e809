CREATE OR REPLACE FUNCTION stint._begin_undo(j stint.jobs, ending jsonb) RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
BEGIN
    IF NOT (j._extras ? 'undoing'
            OR EXISTS (SELECT FROM stint._steps AS s WHERE s.job_id = j.id AND s.undo_queue IS NOT NULL)
            OR EXISTS (SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = j.id)) THEN
        RETURN false;
    END IF;
    -- A dead letter lacks some of these. The first ending stands, and neither an expiry nor a cancel ends an undo.
    SELECT coalesce(j._bytes, octet_length(j.payload::text)), stint._lane(j.priority, j.tenant), j._head IS TRUE, false,
           false, nullif(j.options - 'expires_at', '{}'),
           jsonb_build_object('undoing', ending || jsonb_build_object('options', j.options)) || (j._extras - 'awaits')
    INTO j._bytes, j._lane, j._head, j._parked, j._wakes, j.options, j._extras;
    PERFORM stint._suspend(j), stint._reopen_child(j.id);

    DELETE FROM stint._expiries AS x WHERE x.job_id = j.id;
    DELETE FROM stint._cancellations AS c WHERE c.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = j.id FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._wait_notes (kind, job_id, queue) VALUES ('flow', j.id, '');
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._begin_undo IS
    'Keeps a flow that the caller has deleted, and that is not to succeed, waiting while it is undone. '
    'Returns false if there is nothing to undo.';
