CREATE OR REPLACE FUNCTION stint._answered(of_flow bigint, of_step integer) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    -- Backwards, since the first children tend to end first, and leave dead index entries.
    RETURN coalesce(
        (SELECT false FROM stint._children AS c
         WHERE c.state = 'live' AND c.flow_id = of_flow AND c.step = of_step AND c.answered_at IS NULL
         ORDER BY c.n DESC LIMIT 1),
        (SELECT false FROM stint._children AS c
         WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.step = of_step AND c.answered_at IS NULL LIMIT 1),
        true);
END
$$;

COMMENT ON FUNCTION stint._answered IS 'Whether every child of a step has given its answer.';
