CREATE OR REPLACE FUNCTION stint._read_filter(filter jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE
SET TimeZone = 'UTC'
AS $$
DECLARE
    known constant text[] := '{queue, state, tenant, correlation_id, since, until, payload, metadata}';
    states constant jsonb :=
        '["waiting", "scheduled", "ready", "running", "succeeded", "dead", "cancelled", "discarded", "expired"]';
    field record;
    want text;
BEGIN
    IF jsonb_typeof(filter) IS DISTINCT FROM 'object' THEN
        RAISE EXCEPTION 'the filter must be a JSON object' USING ERRCODE = 'ST400',
            HINT = 'Pass something like ''{"queue": "emails", "state": "scheduled"}''.';
    ELSIF jsonb_typeof(filter -> 'state') = 'string' THEN
        filter := filter || jsonb_build_object('state', jsonb_build_array(filter -> 'state'));
    END IF;

    -- A null or an empty value is refused. It most likely comes from a variable that was never set, and to
    -- ignore it would widen the filter.
    FOR field IN
        SELECT f.key, f.value, jsonb_typeof(f.value) AS type, f.value #>> '{}' AS text FROM jsonb_each(filter) AS f
    LOOP
        IF field.key <> ALL (known) THEN
            RAISE EXCEPTION 'the filter has no field "%"', left(field.key, 64) USING ERRCODE = 'ST400',
                HINT = format('The fields are %s.', array_to_string(known, ', '));
        END IF;
        want := CASE
            WHEN field.key = 'state' THEN CASE
                WHEN field.type <> 'array' OR field.value = '[]' OR NOT field.value <@ states
                THEN format('one of %s, or an array of them', translate(states::text, '[]"', '')) END
            WHEN field.key IN ('since', 'until') THEN CASE WHEN stint._is_time(field.text) IS NOT TRUE
                THEN 'a time with its zone, such as "2030-01-31T09:00:00Z"' END
            WHEN field.key IN ('payload', 'metadata') THEN CASE
                WHEN field.type NOT IN ('object', 'array') OR field.value IN ('{}', '[]')
                THEN 'JSON that it must contain, such as {"customer_id": 42}' END
            WHEN field.type NOT IN ('string', 'number') OR field.text = '' THEN 'text that is not empty' END;
        IF want IS NOT NULL THEN
            RAISE EXCEPTION 'the filter''s % cannot be %', field.key, left(field.value::text, 64)
                USING ERRCODE = 'ST400', HINT = format('Give %s, or leave the field out.', want);
        ELSIF field.key IN ('since', 'until') THEN
            filter := filter || jsonb_build_object(field.key, field.text::timestamptz);
        ELSIF field.type = 'number' THEN
            filter := filter || jsonb_build_object(field.key, field.text);
        END IF;
    END LOOP;

    IF (filter ->> 'since')::timestamptz > (filter ->> 'until')::timestamptz THEN
        RAISE EXCEPTION 'the filter''s since is after its until' USING ERRCODE = 'ST400', HINT = 'Swap them.';
    END IF;
    RETURN filter;
END
$$;

COMMENT ON FUNCTION stint._read_filter IS 'Checks a filter of jobs, and returns it as stint._matching takes it.';
