-- It leaves alone the undo jobs, and the dead letters that may have had their effect.
CREATE OR REPLACE FUNCTION stint._stop_children(of_flow bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    why text := format('flow %s is being undone', of_flow);
    child bigint;
BEGIN
    FOR child IN
        UPDATE stint._children AS c SET asked = true WHERE c.child_id = ANY (ARRAY(
            SELECT l.child_id FROM stint._children AS l
            WHERE l.state = 'live' AND l.flow_id = of_flow AND l.n > 0 AND NOT l.asked
            LIMIT 200 FOR UPDATE SKIP LOCKED))
        RETURNING c.child_id
    LOOP
        PERFORM stint.cancel(child, why);
    END LOOP;
    PERFORM stint._discard(ARRAY(
        SELECT d.id FROM stint._children AS c JOIN stint.dead_letters AS d ON d.id = c.child_id
        WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.n > 0 AND NOT stint._needs_force(c.reason)
        LIMIT 200 FOR UPDATE OF d SKIP LOCKED), false, why, NULL, NULL);

    RETURN NOT EXISTS (
        SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = of_flow AND c.n > 0
          AND CASE c.state WHEN 'live' THEN NOT c.asked ELSE NOT stint._needs_force(c.reason) END);
END
$$;

COMMENT ON FUNCTION stint._stop_children IS
    'Cancels some of a flow''s live children and discards some of its dead ones. Returns whether that was all.';
