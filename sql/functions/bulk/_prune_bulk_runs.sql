CREATE OR REPLACE FUNCTION stint._prune_bulk_runs(now timestamptz) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH runs AS (
        DELETE FROM stint.bulk_runs AS r WHERE r.id = ANY (ARRAY(
            SELECT l.id FROM stint.bulk_runs AS l
            WHERE coalesce(l.stepped_at + interval '7 days', l.planned_at + interval '1 day') < now
            ORDER BY l.id LIMIT 10 FOR UPDATE SKIP LOCKED))
        RETURNING r.id
    )
    DELETE FROM stint._bulk_parts AS p WHERE p.run_id = ANY (ARRAY(TABLE runs));
END
$$;

COMMENT ON FUNCTION stint._prune_bulk_runs IS 'stint._prune for bulk runs.';
