CREATE OR REPLACE FUNCTION stint._behind_rival(job_id bigint, queue text, key text, extras jsonb, tenant text)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN EXISTS (
        SELECT FROM stint._rivals(queue, stint._debounce_slot(key, extras ->> 'topic'),
                                  stint._named_tenant(tenant, extras)) AS r
        WHERE r.id <> job_id
          AND (r._lease_token IS NOT NULL
               OR r.id < job_id AND r._guarantee IS NULL AND r.run_at <= clock_timestamp()
                  -- One that was replayed or moved into this job's line is itself waiting for this job.
                  AND NOT (r._parked AND (SELECT j._head FROM stint.jobs AS j WHERE j.id = job_id))));
END
$$;

COMMENT ON FUNCTION stint._behind_rival IS
    'Whether another job of a debounce key is running, or is older and about to start.';
