CREATE OR REPLACE FUNCTION stint.resolve(id bigint, result jsonb DEFAULT NULL, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT r.answer FROM stint._resolve(ARRAY[resolve.id], result, note COLLATE "default", NULL, NULL) AS r);
END
$$;

COMMENT ON FUNCTION stint.resolve IS
    'Finishes a dead letter as succeeded without running it, for a job that did happen. '
    'Returns resolved, undone, not_dead or not_found. Access: operator.';
