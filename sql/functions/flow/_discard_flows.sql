CREATE OR REPLACE FUNCTION stint._discard_flows(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM stint._discard(ARRAY(
        SELECT l.id FROM stint.dead_letters AS l WHERE l.id = ANY (ids) AND l._extras @> '{"flow": true}'),
        true, NULL, NULL, NULL);
END
$$;

COMMENT ON FUNCTION stint._discard_flows IS
    'Has those of these jobs undone that are dead flows. That needs their steps, so it precedes their erasure.';
