-- Without sorting, each page resumes in the primary keys, and all pages together read the tables once.
CREATE OR REPLACE FUNCTION stint._matching_page(filter jsonb, below_id bigint, most integer) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    page text[] := '{}';
    bytes integer := 0;
    job text;
BEGIN
    filter := stint._read_filter(filter);
    FOR job IN
        SELECT stint._decodable(to_jsonb(l))
        FROM (SELECT * FROM stint._matching(filter) AS j WHERE j.id < below_id ORDER BY j.id DESC LIMIT most) AS l
    LOOP
        page := array_append(page, job);
        bytes := bytes + octet_length(job);
        EXIT WHEN bytes >= 4194304;
    END LOOP;
    RETURN '[' || array_to_string(page, ',') || ']';
END
$$;

COMMENT ON FUNCTION stint._matching_page IS
    'The newest jobs below an id that a filter selects, as a JSON array. It stops early at 4 MiB. Access: reader.';
