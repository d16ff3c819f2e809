CREATE OR REPLACE FUNCTION stint._take_answer(of_flow bigint, of_step integer) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    dead bigint[];
    locked bigint[];
BEGIN
    IF NOT stint._answered(of_flow, of_step) THEN
        RETURN false;
    END IF;
    dead := ARRAY(SELECT c.child_id FROM stint._children AS c
                  WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.step = of_step AND NOT c.frozen);
    -- A replay must not make a success of a child that the flow takes for failed.
    IF dead <> '{}' THEN
        locked := ARRAY(SELECT d.id FROM stint.dead_letters AS d WHERE d.id = ANY (dead) FOR UPDATE SKIP LOCKED);
        IF cardinality(locked) < (SELECT count(*) FROM stint.dead_letters AS d WHERE d.id = ANY (dead))
           OR NOT stint._answered(of_flow, of_step) THEN
            RETURN false;
        END IF;
        UPDATE stint._children AS c SET frozen = true WHERE c.child_id = ANY (locked);
        PERFORM stint._discard(locked, false, format('flow %s took its failure as an answer', of_flow), NULL, NULL);
    END IF;

    UPDATE stint._steps AS s
    SET (state, outcome, finished_at, result) = (
        SELECT CASE WHEN count(c.failure) > 0 THEN 'failed' ELSE 'done' END,
               (SELECT f.failure FROM stint._children AS f
                WHERE f.flow_id = of_flow AND f.step = of_step AND f.n = min(c.n) FILTER (WHERE c.failure IS NOT NULL)),
               max(c.answered_at),
               (SELECT f.result FROM stint._children AS f WHERE s.kind <> 'call_many' AND f.child_id = s.child_id)
        FROM stint._children AS c WHERE c.flow_id = of_flow AND c.step = of_step)
    WHERE s.job_id = of_flow AND s.seq = of_step AND s.state = 'waiting';
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._take_answer IS
    'Records for good what a step''s children answered, and discards the dead ones that are not in doubt. '
    'Returns false if it is too soon.';
