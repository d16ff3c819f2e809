-- A repeat of an idempotency key is answered from the job's row in stint.finished_jobs, and a key whose job is in
-- no table counts as free. So when that row is deleted, by retention or by hand, its state and result are copied to
-- stint._outcomes.
CREATE OR REPLACE FUNCTION stint._keep_outcome() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.finished_jobs AS f WHERE f.idempotency_key IS NOT NULL;
        RETURN NULL;
    END IF;
    INSERT INTO stint._outcomes (job_id, completed_at, queue, key, state, result, tenant, inherited_tenant)
    SELECT OLD.id, OLD.finished_at, OLD.queue, OLD.idempotency_key, OLD.state, OLD.result, OLD.tenant,
           OLD._extras -> 'inherited_tenant' IS NOT NULL
    WHERE EXISTS (SELECT FROM stint._keys AS k
                  WHERE (k.queue, k.key, k.job_id) = (OLD.queue, OLD.idempotency_key, OLD.id))
       OR EXISTS (SELECT FROM stint._topic_keys AS k
                  WHERE (k.queue, k.key, k.job_id) = (OLD.queue, OLD.idempotency_key, OLD.id))
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        DELETE FROM stint._ended_keys AS k WHERE k.job_id = OLD.id;
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._keep_outcome IS
    'Keeps a keyed job''s state and result for as long as its key, once its history is gone.';

CREATE OR REPLACE TRIGGER keep_outcome AFTER DELETE ON stint.finished_jobs
FOR EACH ROW WHEN (OLD.idempotency_key IS NOT NULL) EXECUTE FUNCTION stint._keep_outcome();

CREATE OR REPLACE TRIGGER keep_outcomes BEFORE TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_outcome();
