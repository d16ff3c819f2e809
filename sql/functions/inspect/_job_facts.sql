CREATE OR REPLACE FUNCTION stint._job_facts(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    extras jsonb := stint._extras_of(of_id);
    running stint._progress;
    parent record;
BEGIN
    SELECT p.* INTO running FROM stint._progress AS p JOIN stint.jobs AS j ON j.id = of_id AND j._lease_token = p.token
    WHERE p.job_id = of_id;
    SELECT c.flow_id, s.name INTO parent
    FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
    WHERE c.child_id = of_id;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'flow_id', parent.flow_id, 'flow_step', parent.name,
        'cancel_requested', (SELECT true FROM stint._cancellations AS c JOIN stint._live_jobs AS j ON j.id = of_id
                             WHERE c.job_id = of_id LIMIT 1),
        'rerun_of', extras -> 'rerun_of', 'rerun_as', extras -> 'rerun_as',
        'progress', CASE WHEN running.done IS NOT NULL
                         THEN jsonb_build_object('done', running.done, 'total', running.total) END))
        || CASE WHEN running.checkpoint IS NULL THEN '{}' ELSE jsonb_build_object('checkpoint', running.checkpoint) END;
END
$$;

COMMENT ON FUNCTION stint._job_facts IS 'The fields of stint._get that are no columns of stint.all_jobs.';
