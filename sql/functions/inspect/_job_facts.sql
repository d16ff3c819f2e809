CREATE OR REPLACE FUNCTION stint._job_facts(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    extras jsonb := stint._extras_of(of_id);
    running stint._progress;
BEGIN
    SELECT p.* INTO running FROM stint._progress AS p JOIN stint.jobs AS j ON j.id = of_id AND j._lease_token = p.token
    WHERE p.job_id = of_id;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'rerun_of', extras -> 'rerun_of', 'rerun_as', extras -> 'rerun_as',
        'progress', CASE WHEN running.done IS NOT NULL
                         THEN jsonb_build_object('done', running.done, 'total', running.total) END))
        || CASE WHEN running.checkpoint IS NULL THEN '{}' ELSE jsonb_build_object('checkpoint', running.checkpoint) END;
END
$$;

COMMENT ON FUNCTION stint._job_facts IS 'The fields of stint._get that are no columns of stint.all_jobs.';
