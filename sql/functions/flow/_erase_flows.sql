-- A flow that has yet to use an erased result must not go on with a blank, so its step is marked.
CREATE OR REPLACE FUNCTION stint._erase_flows(flows bigint[], children bigint[]) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    copied boolean;
BEGIN
    WITH answers AS (
        UPDATE stint._children AS c SET result = NULL, failure = c.failure - 'error'
        WHERE c.child_id = ANY (children) RETURNING c.flow_id, c.step, c.child_id, c.state
    ), steps AS (
        UPDATE stint._steps AS s
        SET result = NULL, outcome = s.outcome - 'error',
            state = CASE WHEN a.had_result AND s.state IN ('done', 'waiting') THEN 'erased' ELSE s.state END
        FROM (SELECT l.flow_id, l.step, bool_or(o.result IS NOT NULL) AS had_result
              FROM answers AS l JOIN stint._children AS o ON o.child_id = l.child_id AND o.n > 0 GROUP BY 1, 2) AS a
        WHERE s.job_id = a.flow_id AND s.seq = a.step
    )
    SELECT EXISTS (TABLE answers) INTO copied;

    UPDATE stint._steps AS s SET result = NULL, outcome = s.outcome - 'error', undo_payload = NULL
    WHERE s.job_id = ANY (flows);
    UPDATE stint._children AS c SET result = NULL, failure = c.failure - 'error' WHERE c.flow_id = ANY (flows);
    DELETE FROM stint._signals AS g WHERE g.job_id = ANY (flows);
    RETURN copied;
END
$$;

COMMENT ON FUNCTION stint._erase_flows IS
    'Scrubs the steps and signals of flows that have ended, and what flows have copied from these children. '
    'Returns whether it found such a copy.';
