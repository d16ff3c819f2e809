-- A tenant's keys, its name and its correlation ids may all be personal, so nothing is kept of its jobs.
CREATE OR REPLACE FUNCTION stint._purge(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
BEGIN
    PERFORM stint._free_key(f.queue, f.idempotency_key, f.id)
    FROM stint.finished_jobs AS f WHERE f.id = ANY (ids) AND num_nonnulls(f.idempotency_key) = 1;
    DELETE FROM stint.finished_jobs AS f WHERE f.id = ANY (ids);
    PERFORM stint._free_key(o.queue, o.key, o.job_id) FROM stint._outcomes AS o WHERE o.job_id = ANY (ids);
    DELETE FROM stint._outcomes AS o WHERE o.job_id = ANY (ids);
    DELETE FROM stint._ended_keys AS k WHERE k.job_id = ANY (ids);
    DELETE FROM stint._dead_keys AS k WHERE k.job_id = ANY (ids);
    DELETE FROM stint.audit_log AS a WHERE a.job_id = ANY (ids);
    UPDATE stint._blocker_outcomes AS c SET tenant = NULL, result = NULL WHERE c.job_id = ANY (ids);
END
$$;

COMMENT ON FUNCTION stint._purge IS 'Deletes what is left of erased jobs: their history, keys and audit entries.';
