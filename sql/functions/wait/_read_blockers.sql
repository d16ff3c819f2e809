CREATE OR REPLACE FUNCTION stint._read_blockers(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    ids jsonb := given -> 'after';
    bad jsonb;
BEGIN
    IF jsonb_typeof(given -> 'regardless') <> 'boolean' THEN
        RAISE EXCEPTION '%regardless must be true or false', place USING ERRCODE = 'ST400', HINT = 'Leave out quotes.';
    ELSIF ids IS NULL AND given -> 'regardless' = 'true' THEN
        RAISE EXCEPTION '%regardless is given without after', place USING ERRCODE = 'ST400',
            HINT = 'List the jobs to wait for, as in {"after": [41, 42], "regardless": true}.';
    ELSIF ids IS NULL THEN
        RETURN '{}';
    ELSIF jsonb_typeof(ids) <> 'array' THEN
        bad := ids;
    ELSIF jsonb_array_length(ids) > 100000 THEN
        RAISE EXCEPTION '% blockers are more than the 100,000 that a job may have',
            place || jsonb_array_length(ids) USING ERRCODE = 'ST413',
            HINT = 'Let one job wait for each 100,000, and this job for those.';
    ELSE
        -- A string of digits is taken too, since some languages' numbers cannot hold every id.
        bad := (SELECT i FROM jsonb_array_elements(ids) AS i
                WHERE (i #>> '{}' ~ '^[1-9][0-9]{0,17}$') IS NOT TRUE LIMIT 1);
    END IF;

    IF bad IS NOT NULL THEN
        RAISE EXCEPTION '%after must be an array of job ids, and has %', place, left(bad::text, 64)
            USING ERRCODE = 'ST400', HINT = 'Pass something like {"after": [41, 42]}.';
    ELSIF j.debounce_key IS NOT NULL THEN
        RAISE EXCEPTION '%a job cannot have both after and debounce_key', place USING ERRCODE = 'ST400',
            HINT = 'Let the job that waits enqueue the debounced one.';
    END IF;
    RETURN CASE WHEN ids = '[]' THEN '{}' ELSE jsonb_strip_nulls(
        jsonb_build_object('after', ids, 'regardless', nullif(given -> 'regardless', 'false'))) END;
END
$$;

COMMENT ON FUNCTION stint._read_blockers IS 'The part of stint._read_options that reads after and regardless.';
