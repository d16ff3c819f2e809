-- A rerun repeats a job's effect. That is known to be the job's own business only if the effect is in this database.
CREATE OR REPLACE FUNCTION stint._scope(run stint.bulk_runs)
RETURNS TABLE (id bigint, queue text, state text, left_out text)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
DECLARE
    action text := run.action;
    filter jsonb := run.filter;
    force boolean := run.options @> '{"force": true}';
    transactional jsonb := (SELECT jsonb_object_agg(q.name, true) FROM stint.queues AS q
                            WHERE q.guarantee = 'transactional');
BEGIN
    RETURN QUERY
    SELECT j.id, j.queue::text, j.state, CASE
        WHEN action = 'erase' THEN NULL
        WHEN action <> 'rerun' THEN CASE
            WHEN NOT stint._is_live(j.state) THEN 'ended'
            -- Cancelling a tenant's flows must not cancel their refunds.
            WHEN action = 'cancel' AND j.producer = 'stint' AND NOT filter ? 'queue'
                 AND EXISTS (SELECT FROM stint._children AS c WHERE c.child_id = j.id AND c.n = 0) THEN 'undoes'
            WHEN action = 'reschedule' AND j.state = 'running' THEN 'running' END
        WHEN stint._is_live(j.state) OR j.state = 'dead' THEN 'not_finished'
        ELSE (SELECT CASE
                  WHEN stint._was_erased(f) THEN 'erased'
                  WHEN f._extras ? 'rerun_as' THEN 'rerun_before'
                  WHEN NOT force AND ((transactional ? f.queue) IS NOT TRUE OR f._extras ? 'parent'
                                      OR EXISTS (SELECT FROM stint._steps AS s WHERE s.job_id = f.id))
                  THEN 'needs_force' END
              FROM stint.finished_jobs AS f WHERE f.id = j.id) END
    FROM stint._matching(filter) AS j;
END
$$;

COMMENT ON FUNCTION stint._scope IS
    'The jobs that a bulk run''s filter selects, each with why it is left out, if it is.';
