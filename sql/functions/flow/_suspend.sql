CREATE OR REPLACE FUNCTION stint._suspend(j stint.jobs) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    j.leased_until := NULL;
    j._lease_token := NULL;
    j.worker_id := NULL;
    -- stint._mark_blocker counts on every waiting job being marked.
    j._extras := coalesce(j._extras, '{}') || '{"linked": true}';
    INSERT INTO stint._waiting_jobs VALUES (j.*);
END
$$;

COMMENT ON FUNCTION stint._suspend IS 'Stores a flow that the caller has deleted among the jobs that wait.';
