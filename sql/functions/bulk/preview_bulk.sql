CREATE OR REPLACE FUNCTION stint.preview_bulk(action text, filter jsonb, options jsonb DEFAULT NULL)
RETURNS TABLE (queue text, state text, left_out text, count bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT s.queue, s.state, s.left_out, count(*)
    FROM stint._scope(stint._read_bulk(action COLLATE "default", filter, options)) AS s
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 NULLS FIRST;
END
$$;

COMMENT ON FUNCTION stint.preview_bulk IS
    'What stint.plan_bulk would take now, and in the rows with a left_out what it would not. Access: reader.';
