CREATE OR REPLACE FUNCTION stint._list_schedules(only_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(to_jsonb(s) || jsonb_build_object(
                                          'last_state', coalesce(stint._state(s.last_job_id), s._last_state),
                                          'last_job_at', (SELECT j.created_at FROM stint.all_jobs AS j
                                                          WHERE j.id = s.last_job_id LIMIT 1))
                                      ORDER BY s.name), '[]')
            FROM stint.schedules AS s WHERE only_name IS NULL OR s.name = only_name);
END
$$;

COMMENT ON FUNCTION stint._list_schedules IS
    'One schedule or all of them as a JSON array, each with the state of its last job. Access: reader, worker.';
