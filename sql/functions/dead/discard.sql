CREATE OR REPLACE FUNCTION stint.discard(id bigint, force boolean DEFAULT false, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT r.answer FROM stint._discard(ARRAY[discard.id], force, note COLLATE "default", NULL, NULL) AS r);
END
$$;

COMMENT ON FUNCTION stint.discard IS
    'Gives up on a dead letter, and frees its key unless it may have been sent. '
    'Returns discarded, needs_force, not_dead or not_found. Access: operator.';
