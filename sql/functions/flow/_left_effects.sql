-- Nothing tells whether a plain step wrote anything, so each counts.
CREATE OR REPLACE FUNCTION stint._left_effects(of_flow bigint) RETURNS boolean
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM stint._steps AS s
        WHERE s.job_id = of_flow
          AND (s.kind IN ('step', 'at_least_once') OR EXISTS (
              SELECT FROM stint._children AS c
              WHERE c.flow_id = of_flow AND c.step = s.seq AND c.n > 0 AND (c.effect OR c.state IN ('live', 'dead'))))
          AND NOT EXISTS (SELECT FROM stint._children AS u WHERE u.child_id = s.undo_id AND u.state = 'succeeded'));
END
$$;

COMMENT ON FUNCTION stint._left_effects IS 'Whether a flow has a step that may have had an effect, and was not undone.';
