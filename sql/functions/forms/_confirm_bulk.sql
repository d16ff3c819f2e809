CREATE OR REPLACE FUNCTION stint._confirm_bulk(run_id bigint, of_action text, new_note text, run_at timestamptz)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE stint.bulk_runs AS r
    SET note = new_note,
        options = CASE r.action WHEN 'reschedule' THEN
            (stint._read_bulk(r.action, r.filter, jsonb_build_object('run_at', coalesce(run_at, now())))).options
            ELSE r.options END
    WHERE r.id = run_id AND r.action = of_action AND r.started_at IS NULL;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._confirm_bulk IS
    'Gives a plan that has not started what its form asks for, or returns false. Access: operator.';
