-- A job with two or more crashes is a suspect, of which a worker runs one at a time; see stint._sift.
--
-- worker_version is the schema version that the worker was built for. Up to version 2 a worker knows no options. It
-- also derives the outbound key itself, from any idempotency key, and would send the wrong one. Such jobs are left
-- for newer workers.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._claimable(j stint.jobs, take_suspect boolean, worker_version integer) RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (j.crashes < 2 OR take_suspect)
       AND (worker_version > 2 OR j.options IS NULL AND j._extras -> 'outbound_key' IS NULL
                              AND (j.idempotency_key IS NULL OR j._extras -> 'outbound_by_key' IS NOT NULL))
       AND (j.debounce_key IS NULL OR NOT stint._behind_rival(j.id, j.queue, j.debounce_key, j._extras, j.tenant))
$$;

COMMENT ON FUNCTION stint._claimable IS 'Whether a claim may take a job that is due.';
