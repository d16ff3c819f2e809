-- A claim passes the ids that it has picked, so that none of them starts late. stint._rescue passes none, and then
-- this searches every queue for a quarter of a second at most, which reaches those that no worker claims from.
CREATE OR REPLACE FUNCTION stint._expire(ids bigint[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    due bigint;
    j stint.jobs;
BEGIN
    FOR due IN
        SELECT x.job_id FROM stint._expiries AS x WHERE x.job_id = ANY (ids) AND (x.expires_at <= now) IS TRUE
        UNION ALL
        (SELECT x.job_id FROM stint._expiries AS x WHERE ids IS NULL AND x.expires_at <= now ORDER BY x.expires_at)
    LOOP
        EXIT WHEN ids IS NULL AND clock_timestamp() > now + interval '250 milliseconds';
        -- A running attempt is allowed to finish. If it fails, a later call expires the job.
        SELECT * INTO j FROM stint.jobs AS l WHERE l.id = due AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            SELECT * INTO j FROM stint._waiting_jobs AS l WHERE l.id = due FOR UPDATE SKIP LOCKED;
        END IF;
        IF (j.options ->> 'expires_at')::timestamptz <= now THEN
            -- After a bad restore two jobs may share an id. Finishing this one would then raise, and hold up the
            -- rest.
            CONTINUE WHEN EXISTS (SELECT FROM stint.finished_jobs AS f WHERE f.id = due);
            PERFORM stint._finish(stint._take_idle(due), 'expired', NULL);
        ELSIF FOUND OR NOT EXISTS (SELECT FROM stint._live_jobs AS l WHERE l.id = due) THEN
            -- A debounce has taken the expiry away.
            DELETE FROM stint._expiries AS x WHERE x.ctid = (
                SELECT l.ctid FROM stint._expiries AS l
                WHERE l.job_id = due AND l.expires_at <= now FOR UPDATE SKIP LOCKED);
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._expire IS 'Ends the jobs that hold no lease and are past their expiry.';
