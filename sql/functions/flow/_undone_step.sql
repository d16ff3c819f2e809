CREATE OR REPLACE FUNCTION stint._undone_step(undo_id bigint) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT json_build_object('known', s.state = 'done', 'result', s.result)
            FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
            WHERE c.child_id = undo_id AND c.n = 0);
END
$$;

COMMENT ON FUNCTION stint._undone_step IS
    'The result of the step that a job undoes, or null if it is no undo job. Access: producer.';
