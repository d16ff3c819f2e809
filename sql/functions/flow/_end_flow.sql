CREATE OR REPLACE FUNCTION stint._end_flow(
    flow_id bigint, token bigint, by_worker text, age_us bigint, job_result jsonb, steps jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
BEGIN
    PERFORM stint._acknowledge(flow_id, token, by_worker, age_us, job_result), stint._record_steps(flow_id, steps);
END
$$;

COMMENT ON FUNCTION stint._end_flow IS 'stint._acknowledge for a flow, with its last leg''s steps. Access: worker.';
