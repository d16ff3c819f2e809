-- Without sorting, each page resumes in the primary key, and all pages together read the table once.
CREATE OR REPLACE FUNCTION stint._dead_page(filter jsonb, most integer) RETURNS text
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
    letter text;
BEGIN
    FOR letter IN
        SELECT to_json(l) FROM (
            SELECT d.*, 'dead' AS state, d.died_at AS finished_at
            FROM stint._dead_matching(filter) AS d ORDER BY d.id LIMIT most) AS l
    LOOP
        IF octet_length(letter) > 2 * 9900 THEN
            letter := stint._decodable(letter::jsonb);
        END IF;
        page := array_append(page, letter);
        bytes := bytes + octet_length(letter);
        EXIT WHEN bytes >= 4194304;
    END LOOP;
    RETURN '[' || array_to_string(page, ',') || ']';
END
$$;

COMMENT ON FUNCTION stint._dead_page IS
    'The first dead letters that a filter selects, by id, as a JSON array with the columns of stint.all_jobs. '
    'It stops early at 4 MiB. Access: reader.';
