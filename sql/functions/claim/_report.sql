-- This locks no job, so it neither waits for a handler's transaction nor makes one wait. A null changes nothing.
CREATE OR REPLACE FUNCTION stint._report(of_id bigint, of_token bigint, now_done bigint, now_total bigint, log text)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    number integer := (SELECT j.attempts + 1 FROM stint.jobs AS j WHERE j.id = of_id AND j._lease_token = of_token);
BEGIN
    IF number IS NULL THEN
        RETURN false;
    END IF;
    IF now_done IS NOT NULL THEN
        INSERT INTO stint._progress AS p (job_id, token, done, total) VALUES (of_id, of_token, now_done, now_total)
        ON CONFLICT (job_id) DO UPDATE SET token = of_token, done = now_done, total = now_total,
                                           checkpoint = CASE WHEN p.token = of_token THEN p.checkpoint END;
    END IF;
    IF log IS NOT NULL THEN
        INSERT INTO stint.logs (job_id, _token, attempt, text) VALUES (of_id, of_token, number, log)
        ON CONFLICT (job_id, _token) DO UPDATE SET text = log;
        DELETE FROM stint.logs AS l WHERE l.job_id = of_id AND l._token = ANY (ARRAY(
            SELECT o._token FROM stint.logs AS o WHERE o.job_id = of_id ORDER BY o.started_at DESC OFFSET 20));
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true);
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._report IS
    'Stores a running job''s progress and its log so far. False if its lease was lost. Access: worker.';
