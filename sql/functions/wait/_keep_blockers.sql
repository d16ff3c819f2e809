CREATE OR REPLACE FUNCTION stint._keep_blockers() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    kept bigint[];
BEGIN
    IF (SELECT true FROM stint._blockers AS e ORDER BY e.job_id LIMIT 1) IS NULL THEN
        RETURN NULL;
    ELSIF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.finished_jobs AS f
        WHERE f.id IN (SELECT e.job_id FROM stint._blockers AS e UNION SELECT e.blocker_id FROM stint._blockers AS e);
        RETURN NULL;
    END IF;

    kept := ARRAY(SELECT g.id FROM gone AS g
                  WHERE (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = g.id LIMIT 1));
    DELETE FROM stint._blocker_outcomes AS c WHERE c.job_id = ANY (kept);
    INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
    SELECT g.id, g.queue, g.tenant, g.state, g.result FROM gone AS g WHERE g.id IN (SELECT unnest(kept));

    INSERT INTO stint._pruned_waiters (job_id)
    SELECT g.id FROM gone AS g WHERE (SELECT true FROM stint._blockers AS e WHERE e.job_id = g.id LIMIT 1)
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._keep_blockers IS
    'As history is deleted, keeps the states and results of blockers, and lists waiters for stint._prune_blockers.';

CREATE OR REPLACE TRIGGER keep_blockers AFTER DELETE ON stint.finished_jobs REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_blockers();

CREATE OR REPLACE TRIGGER keep_all_blockers BEFORE TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_blockers();
