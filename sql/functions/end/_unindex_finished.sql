CREATE OR REPLACE FUNCTION stint._unindex_finished() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint._unsuccessful;
        DELETE FROM stint._ended_keys AS k WHERE NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = k.job_id);
        RETURN NULL;
    END IF;
    IF OLD.state <> 'succeeded' THEN
        DELETE FROM stint._unsuccessful AS u WHERE u.job_id = OLD.id;
    END IF;
    -- stint._keep_outcome does this for an idempotency key.
    IF OLD.debounce_key IS NOT NULL OR OLD.options ? 'unique_key' THEN
        DELETE FROM stint._ended_keys AS k WHERE k.job_id = OLD.id;
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._unindex_finished IS
    'Clears the side tables that index the history, when retention or anything else deletes from it.';

CREATE OR REPLACE TRIGGER unindex AFTER DELETE ON stint.finished_jobs
FOR EACH ROW WHEN (OLD.state <> 'succeeded' OR OLD.debounce_key IS NOT NULL OR OLD.options IS NOT NULL)
EXECUTE FUNCTION stint._unindex_finished();

CREATE OR REPLACE TRIGGER unindex_all AFTER TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._unindex_finished();
