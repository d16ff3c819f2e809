CREATE OR REPLACE FUNCTION stint._reopen_child(job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH reopened AS (
        UPDATE stint._children AS c
        SET state = 'live', reason = NULL, asked = false, answered_at = CASE WHEN c.frozen THEN c.answered_at END
        WHERE c.child_id = job_id AND c.state = 'dead' RETURNING c.flow_id
    )
    -- A flow that is being undone cancels it.
    INSERT INTO stint._wait_notes (kind, job_id) SELECT 'flow', r.flow_id FROM reopened AS r;
END
$$;

COMMENT ON FUNCTION stint._reopen_child IS 'Tells its flow that a child that was a dead letter is live again.';
