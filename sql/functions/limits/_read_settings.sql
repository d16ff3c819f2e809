CREATE OR REPLACE FUNCTION stint._read_settings(relation regclass, queue text, settings jsonb) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    reset record;
    default_value jsonb;
BEGIN
    IF jsonb_typeof(settings) IS DISTINCT FROM 'object' THEN
        RAISE EXCEPTION 'settings must be a JSON object' USING ERRCODE = 'ST400', HINT = format(
            'Pass something like %L.', CASE WHEN queue IS NULL THEN '{"keep_audit": "365 days"}'
                                            ELSE '{"max_running": 5}' END);
    END IF;
    -- Many languages write a whole number as 5.0, which the type integer does not read.
    settings := settings || coalesce((SELECT jsonb_object_agg(s.key, trim_scale(s.value::numeric))
                                      FROM jsonb_each(settings) AS s WHERE jsonb_typeof(s.value) = 'number'), '{}');
    PERFORM stint._check_setting(queue, s.key, s.value, relation) FROM jsonb_each(settings) AS s;
    FOR reset IN
        SELECT a.attname, pg_get_expr(d.adbin, d.adrelid) AS expression
        FROM pg_attrdef AS d JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
        WHERE d.adrelid = relation AND settings -> a.attname::text = 'null'
    LOOP
        EXECUTE format('SELECT to_jsonb(%s)', reset.expression) INTO default_value;
        settings := settings || jsonb_build_object(reset.attname, default_value);
    END LOOP;
    RETURN settings;
END
$$;

COMMENT ON FUNCTION stint._read_settings IS
    'Checks changes to a table of settings, and returns them with each null replaced by its column''s default.';
