CREATE OR REPLACE FUNCTION stint._apply_cancellations() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    request record;
    j stint.jobs;
BEGIN
    FOR request IN
        SELECT c.job_id FROM stint._cancellations AS c
        WHERE (SELECT l._lease_token FROM stint.jobs AS l WHERE l.id = c.job_id) IS NULL ORDER BY c.job_id
    LOOP
        SELECT * INTO j FROM stint.jobs AS l
        WHERE l.id = request.job_id AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            SELECT * INTO j FROM stint._waiting_jobs AS l WHERE l.id = request.job_id FOR UPDATE SKIP LOCKED;
        END IF;
        -- A debounce may have withdrawn the request since the loop began.
        IF FOUND AND EXISTS (SELECT FROM stint._cancellations AS c WHERE c.job_id = j.id)
           -- After a bad restore two jobs may share an id. Finishing this one would then raise, and fail every
           -- claim.
           AND NOT EXISTS (SELECT FROM stint.finished_jobs AS f WHERE f.id = j.id)
        THEN
            PERFORM stint._finish(stint._take_idle(j.id), 'cancelled', NULL);
        END IF;
        CONTINUE WHEN EXISTS (SELECT FROM stint._live_jobs AS l WHERE l.id = request.job_id);
        DELETE FROM stint._cancellations AS c WHERE c.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = request.job_id FOR UPDATE SKIP LOCKED));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._apply_cancellations IS
    'Cancels the jobs that were asked to stop and have since gone back to waiting, '
    'and forgets requests that came too late.';
