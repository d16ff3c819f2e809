CREATE OR REPLACE FUNCTION stint._state(job_id bigint) RETURNS text
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    RETURN coalesce(
        (SELECT CASE WHEN j.state = 'scheduled' AND j.run_at <= clock_timestamp() THEN 'ready' ELSE j.state END
         FROM stint.all_jobs AS j WHERE j.id = job_id),
        (SELECT o.state FROM stint._outcomes AS o WHERE o.job_id = job_id));
END
$$;

COMMENT ON FUNCTION stint._state IS 'A job''s state at this instant, also when only its key is left.';
