-- Every option that is not a column of its own is read here, and travels with its job as one value.
CREATE OR REPLACE FUNCTION stint._read_options(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    known constant text[] := '{}';
    options jsonb := '{}';
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        PERFORM stint._refuse('options', place);
    ELSIF given - known <> '{}' THEN
        RAISE EXCEPTION '%unknown field "%"', place,
            (SELECT left(min(k), 64) FROM jsonb_object_keys(given - known) AS k)
            USING ERRCODE = 'ST400', HINT = format('The options are %s. %s', array_to_string(known, ', '),
                'A job of a list may also have a delay, and the arguments of stint.enqueue.');
    END IF;
    given := jsonb_strip_nulls(given);

    RETURN nullif(options, '{}');
END
$$;

COMMENT ON FUNCTION stint._read_options IS 'Checks the options given for a job, and returns them as they are stored.';
