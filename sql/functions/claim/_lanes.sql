CREATE OR REPLACE FUNCTION stint._lanes(queue text) RETURNS smallint[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    lanes smallint[] := '{}';
    lane smallint := -32768;
BEGIN
    LOOP
        SELECT j._lane INTO lane FROM stint.jobs AS j
        WHERE j.queue = queue AND j._lane > lane AND NOT j._parked ORDER BY j._lane LIMIT 1;
        EXIT WHEN NOT FOUND;
        lanes := lanes || lane;
    END LOOP;
    RETURN lanes;
END
$$;

COMMENT ON FUNCTION stint._lanes IS
    'The lanes in which a queue has jobs. Naming them lets a condition on run_at use the claim index.';
