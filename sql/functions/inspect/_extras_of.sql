CREATE OR REPLACE FUNCTION stint._extras_of(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce(
        (SELECT f._extras FROM stint.finished_jobs AS f WHERE f.id = of_id),
        (SELECT l._extras FROM stint._live_jobs AS l WHERE l.id = of_id LIMIT 1),
        (SELECT d._extras FROM stint.dead_letters AS d WHERE d.id = of_id), '{}');
END
$$;

COMMENT ON FUNCTION stint._extras_of IS 'The _extras of a job in any state; an empty object if it has none.';
