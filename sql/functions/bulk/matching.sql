CREATE OR REPLACE FUNCTION stint.matching(filter jsonb) RETURNS SETOF stint.all_jobs
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
BEGIN
    filter := stint._read_filter(filter);
    RETURN QUERY SELECT * FROM stint._matching(filter);
END
$$;

COMMENT ON FUNCTION stint.matching IS
    'The rows of stint.all_jobs that a filter selects: by queue, state, tenant, correlation_id, since and until '
    '(when they were enqueued), and what their payload or metadata contains. Access: reader.';
