-- Every option that is not a column of its own is read here, and travels with its job as one value.
CREATE OR REPLACE FUNCTION stint._read_options(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    known constant text[] := '{after, expires_at, expires_in, keep_earliest, regardless, unique_key}';
    options jsonb := '{}';
    expires_at timestamptz;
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

    IF given ?& '{expires_at, expires_in}' THEN
        RAISE EXCEPTION '%expires_at and expires_in are both given', place
            USING ERRCODE = 'ST400', HINT = 'Give one of them.';
    ELSIF given ?| '{expires_at, expires_in}' THEN
        BEGIN
            expires_at := CASE
                WHEN stint._is_time(given ->> 'expires_at') THEN (given ->> 'expires_at')::timestamptz
                WHEN stint._is_duration(given ->> 'expires_in')
                THEN clock_timestamp() + (given ->> 'expires_in')::interval END;
        EXCEPTION WHEN data_exception THEN
            expires_at := NULL;
        END;
        IF (expires_at BETWEEN '0001-01-01' AND '9999-12-31') IS NOT TRUE THEN
            RAISE EXCEPTION '%the expiry cannot be "%"', place,
                left(coalesce(given ->> 'expires_at', given ->> 'expires_in'), 64) USING ERRCODE = 'ST400',
                HINT = 'Give expires_at a time with its zone, such as "2030-01-31T09:00:00Z", '
                       'or expires_in an interval, such as "5 minutes".';
        ELSIF j.run_at > greatest(expires_at, clock_timestamp()) THEN
            RAISE EXCEPTION '%the job would expire before it is due', place USING ERRCODE = 'ST400',
                HINT = 'expires_in counts from the enqueue, so add the delay to it.';
        END IF;
        options := options || jsonb_build_object('expires_at', expires_at);
    END IF;

    IF given ?| '{after, regardless}' THEN
        options := options || stint._read_blockers(j, given, place);
    END IF;
    IF given ?| '{unique_key, keep_earliest}' THEN
        options := options || stint._read_key_options(j, given, place);
    END IF;

    RETURN nullif(options, '{}');
END
$$;

COMMENT ON FUNCTION stint._read_options IS 'Checks the options given for a job, and returns them as they are stored.';
