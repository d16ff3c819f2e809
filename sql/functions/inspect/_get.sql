CREATE OR REPLACE FUNCTION stint._get(job_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
AS $$
#variable_conflict use_variable
BEGIN
    RETURN stint._decodable(coalesce(
        (SELECT to_jsonb(j) || stint._job_facts(job_id) FROM stint.all_jobs AS j WHERE j.id = job_id),
        (SELECT jsonb_build_object('id', o.job_id, 'queue', o.queue, 'state', o.state, 'result', o.result,
                                   'idempotency_key', o.key, 'finished_at', o.completed_at)
         FROM stint._outcomes AS o WHERE o.job_id = job_id))) || stint._wait_facts(job_id);
END
$$;

COMMENT ON FUNCTION stint._get IS
    'A job''s row of stint.all_jobs as JSON, or what its key has kept of it; else null. Access: producer, reader.';
