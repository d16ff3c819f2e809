CREATE OR REPLACE FUNCTION stint._check_setting(
    queue text, name text, value jsonb, relation regclass DEFAULT 'stint.queues'
) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- Each public column is a setting, and its type says what it takes.
    kinds constant jsonb := (
        SELECT jsonb_object_agg(a.attname, CASE WHEN a.attname = 'on_dead' THEN 'queue' ELSE t.kind END)
        FROM pg_attribute AS a
        JOIN (VALUES ('text'::regtype, 'name'), ('boolean', 'boolean'), ('interval', 'duration'),
                     ('double precision', 'rate'), ('integer', 'count')) AS t (type, kind) ON t.type = a.atttypid
        WHERE a.attrelid = relation AND a.attname !~ '^(_.*|name|queue|guarantee)$');
    kind text := kinds ->> name;
    type text := jsonb_typeof(value);
    given text := value #>> '{}';
    valid boolean;
BEGIN
    IF kind IS NULL THEN
        RAISE EXCEPTION 'unknown setting "%"', left(name, 64) USING ERRCODE = 'ST400',
            HINT = format('The settings are %s.',
                          (SELECT string_agg(k, ', ' ORDER BY k) FROM jsonb_object_keys(kinds) AS k));
    END IF;
    BEGIN
        valid := CASE
            WHEN type = 'null' THEN true
            WHEN kind = 'name' THEN type = 'string' AND octet_length(given) BETWEEN 1 AND 128
            WHEN kind = 'queue' THEN type = 'string' AND octet_length(given) BETWEEN 1 AND 128 AND given <> queue
            WHEN kind = 'boolean' THEN type = 'boolean'
            WHEN kind = 'duration' THEN
                type = 'string' AND stint._is_duration(given) AND given::interval BETWEEN '0' AND '1000 years'
            WHEN kind = 'rate' THEN type = 'number' AND given::double precision BETWEEN 1e-9 AND 1e9
            WHEN kind = 'count' THEN type = 'number' AND given::integer >= 1
        END;
    EXCEPTION WHEN data_exception THEN
        valid := false;
    END;
    IF NOT valid THEN
        RAISE EXCEPTION '% cannot be %', name, left(value::text, 64) USING ERRCODE = 'ST400',
            HINT = format('Give %s, or null to reset it.', CASE kind
                WHEN 'name' THEN 'a string of 1 to 128 bytes'
                WHEN 'queue' THEN 'the name of another queue'
                WHEN 'boolean' THEN 'true or false'
                WHEN 'duration' THEN 'a duration with its unit that is not negative, such as "36 hours" or "1.5 days"'
                WHEN 'rate' THEN 'a number of jobs a second above zero (to stop a queue, pause it)'
                WHEN 'count' THEN 'a whole number from 1 up'
            END);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_setting IS 'Raises unless a table has this setting, and it can take this value.';
