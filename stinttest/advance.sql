-- Moves every time in the schema back by the setting stinttest.advance. The columns come from the catalog.
CREATE FUNCTION pg_temp.earlier(value jsonb, d interval, key text DEFAULT '') RETURNS jsonb
LANGUAGE plpgsql STRICT
AS $$
BEGIN
    RETURN CASE
        WHEN jsonb_typeof(value) = 'object' THEN (
            SELECT coalesce(jsonb_object_agg(e.key, pg_temp.earlier(e.value, d, e.key)), '{}')
            FROM jsonb_each(earlier.value) AS e)
        WHEN jsonb_typeof(value) = 'array' THEN (
            SELECT coalesce(jsonb_agg(pg_temp.earlier(e.item, d, key) ORDER BY e.n), '[]')
            FROM jsonb_array_elements(earlier.value) WITH ORDINALITY AS e (item, n))
        WHEN key ~ '(^|_)(at|until|deadline)$' AND value #>> '{}' ~ '^\d{4}-\d\d-\d\dT'
            THEN to_jsonb((value #>> '{}')::timestamptz - d)
        ELSE value
    END;
END
$$;

DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('UPDATE %s AS t SET %s', c.oid::regclass, string_agg(format('%I = %s', a.attname, s.value), ', '))
        FROM pg_class AS c
        JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated = '',
        LATERAL (SELECT CASE
            -- A live worker would have renewed its leases meanwhile.
            WHEN a.attname = 'leased_until' THEN NULL
            WHEN a.atttypid = 'timestamptz'::regtype THEN format('t.%I - $1', a.attname)
            WHEN a.atttypid = 'tstzmultirange'::regtype THEN format($f$(
                SELECT coalesce(range_agg(tstzrange(lower(r) - $1, upper(r) - $1)), '{}') FROM unnest(t.%I) AS r)$f$,
                a.attname)
            -- An outbound key is derived from created_at, and must not change with it.
            WHEN a.attname = '_extras' THEN $f$coalesce(pg_temp.earlier(t._extras, $1), '{}') || jsonb_build_object(
                'outbound_key', stint._outbound_key(jsonb_populate_record(NULL::stint.jobs, to_jsonb(t))))$f$
            -- Other JSON, such as a payload or a result, is the application's.
            WHEN a.atttypid = 'jsonb'::regtype AND a.attname ~ '^(_.*|options|errors)$'
                THEN format('pg_temp.earlier(t.%I, $1)', a.attname)
        END) AS s (value)
        WHERE c.relnamespace = 'stint'::regnamespace AND c.relkind = 'r' AND s.value IS NOT NULL
          -- These are about running processes, which go by the real clock, or are keyed by its minutes.
          AND c.relname NOT IN ('workers', '_declarations', '_flushes', '_statistics', '_expiry_counts')
        GROUP BY c.oid
        -- A worker locks a job before its rows in other tables.
        ORDER BY c.relname <> 'jobs', c.relname
    LOOP
        EXECUTE statement USING current_setting('stinttest.advance')::interval;
    END LOOP;
END
$$;

DROP FUNCTION pg_temp.earlier;

-- Workers' cursors are past the jobs' new times.
NOTIFY stint;
