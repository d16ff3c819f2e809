CREATE OR REPLACE FUNCTION stint._close_breakers(succeeded bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF (SELECT true FROM stint._failures AS f ORDER BY f.queue LIMIT 1) THEN
        DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint.finished_jobs AS j, LATERAL (
                SELECT l.ctid FROM stint._failures AS l
                WHERE l.queue = j.queue AND l.tenant = coalesce(j.tenant, '') FOR UPDATE SKIP LOCKED) AS l
            WHERE j.id = ANY (succeeded)));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._close_breakers IS 'Forgets the failures of the tenants of jobs that have succeeded.';
