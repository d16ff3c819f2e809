-- A page ends after 1,000 children, or about 8 MiB.
CREATE OR REPLACE FUNCTION stint._child_answers(of_flow bigint, of_step integer, after_n integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    page json[] := '{}';
    bytes bigint := 0;
    answer json;
BEGIN
    FOR answer IN
        SELECT json_build_object('result', c.result, 'failure', c.failure) FROM stint._children AS c
        WHERE c.flow_id = of_flow AND c.step = of_step AND c.n > after_n ORDER BY c.n LIMIT 1000
    LOOP
        page := page || answer;
        bytes := bytes + octet_length(answer::text);
        EXIT WHEN bytes > 8 << 20;
    END LOOP;
    RETURN array_to_json(page);
END
$$;

COMMENT ON FUNCTION stint._child_answers IS 'The next answers of a step''s children, in order. Access: worker.';
