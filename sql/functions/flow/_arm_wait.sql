CREATE OR REPLACE FUNCTION stint._arm_wait(flow_id bigint, awaits integer, again boolean) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    s stint._steps;
BEGIN
    SELECT * INTO STRICT s FROM stint._steps AS l WHERE l.job_id = flow_id AND l.seq = awaits;

    IF NOT stint._wait_is_over(s) THEN
        -- A signal or a child's end may commit while this transaction is open, and then neither sees the other. Each
        -- leaves a note, and the later one is read after both commits.
        INSERT INTO stint._wait_notes (kind, job_id, due_at, queue)
        SELECT 'alarm', flow_id, s.deadline, CASE WHEN s.deadline < clock_timestamp() + '2 s' THEN '' END
        WHERE s.deadline IS NOT NULL
        UNION ALL
        SELECT 'flow', flow_id, clock_timestamp(), NULL WHERE s.kind <> 'sleep';
    ELSIF again THEN
        -- An open transaction is in the way: a signal's sender, or someone who has locked a dead child.
        INSERT INTO stint._wait_notes (kind, job_id, due_at)
        VALUES ('alarm', flow_id, clock_timestamp() + '500 ms');
    ELSE
        PERFORM stint._release_waiters(ARRAY[flow_id]);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._arm_wait IS 'Makes sure that a flow that has just begun to wait is released in time.';
