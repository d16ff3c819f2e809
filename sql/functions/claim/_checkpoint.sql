CREATE OR REPLACE FUNCTION stint._checkpoint(job_id bigint, token bigint, progress jsonb) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    UPDATE stint.jobs AS j SET checkpoint = progress WHERE j.id = job_id AND j._lease_token = token;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._checkpoint IS
    'Stores a running job''s progress. False if its lease was lost. Access: worker.';
