CREATE OR REPLACE FUNCTION stint._drop_logs_and_steps() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.logs AS l WHERE NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = l.job_id);
    ELSIF (SELECT true FROM stint.logs AS l ORDER BY l.job_id LIMIT 1) THEN
        DELETE FROM stint.logs AS l WHERE l.job_id = ANY (ARRAY(SELECT g.id FROM gone AS g));
    END IF;
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM stint._drop_flows(ARRAY(
            SELECT s.job_id FROM stint._steps AS s UNION SELECT g.job_id FROM stint._signals AS g
            EXCEPT SELECT j.id FROM stint.all_jobs AS j));
    ELSIF (SELECT true FROM stint._steps AS s ORDER BY s.job_id DESC LIMIT 1)
       OR (SELECT true FROM stint._signals AS g ORDER BY g.job_id DESC LIMIT 1) THEN
        PERFORM stint._drop_flows(ARRAY(SELECT g.id FROM gone AS g));
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._drop_logs_and_steps IS
    'Deletes the kept logs, steps and signals of jobs whose history is deleted.';

CREATE OR REPLACE TRIGGER drop_logs AFTER DELETE ON stint.finished_jobs REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stint._drop_logs_and_steps();

CREATE OR REPLACE TRIGGER drop_all_logs AFTER TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._drop_logs_and_steps();
