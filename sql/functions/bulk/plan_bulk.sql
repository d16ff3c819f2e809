CREATE OR REPLACE FUNCTION stint.plan_bulk(
    action text, filter jsonb, options jsonb DEFAULT NULL, note text DEFAULT NULL, key text DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    run stint.bulk_runs := stint._read_bulk(action COLLATE "default", filter, options);
    request bytea := sha256(convert_to(jsonb_build_array(
        action, coalesce(to_jsonb(key), jsonb_build_array(filter, coalesce(options, '{}'))))::text, 'UTF8'));
BEGIN
    SELECT r.id INTO run.id FROM stint.bulk_runs AS r
    WHERE r._key = request AND r.started_at IS NOT NULL ORDER BY r.id LIMIT 1;
    IF FOUND THEN
        RETURN run.id;
    END IF;

    INSERT INTO stint.bulk_runs AS r (action, filter, options, note, _key)
    VALUES (run.action, run.filter, run.options, note, request) RETURNING r.id INTO run.id;
    WITH scope AS MATERIALIZED (
        SELECT * FROM stint._scope(run)
    ), parts AS (
        INSERT INTO stint._bulk_parts (run_id, part, ids)
        SELECT run.id, t.n / 1000, array_agg(t.id ORDER BY t.id)
        FROM (SELECT s.id, row_number() OVER (ORDER BY s.id) - 1 AS n FROM scope AS s WHERE s.left_out IS NULL) AS t
        GROUP BY 2
    ), counts AS (
        SELECT s.queue, s.state, s.left_out, count(*) FROM scope AS s GROUP BY 1, 2, 3
    )
    UPDATE stint.bulk_runs AS r
    SET groups = (SELECT coalesce(jsonb_agg(c ORDER BY c.queue, c.state, c.left_out NULLS FIRST), '[]')
                  FROM counts AS c),
        total = (SELECT coalesce(sum(c.count), 0) FROM counts AS c WHERE c.left_out IS NULL)
    WHERE r.id = run.id;
    RETURN run.id;
END
$$;

COMMENT ON FUNCTION stint.plan_bulk IS
    'Fixes the jobs that a cancel, reschedule, rerun or erase will take, and returns the id of its row of '
    'stint.bulk_runs. It changes no job. If the same request, or one with the same key, has started and not finished, '
    'it returns that one. Access: operator.';
