-- A job past its expiry will never run, so it cannot stand for a repeat of its key, though no worker has ended it yet.
CREATE OR REPLACE FUNCTION stint._expire_now(ids bigint[]) RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    late bigint[] := ARRAY(SELECT x.job_id FROM stint._expiries AS x
                           WHERE x.job_id = ANY (ids) AND x.expires_at <= clock_timestamp());
BEGIN
    IF late = '{}' THEN
        RETURN false;
    END IF;
    -- The transaction that has one locked may be expiring it, and then its key is free too.
    PERFORM stint._lock_unleased(late, wait => true);
    PERFORM stint._expire(late);
    RETURN (SELECT count(*) FROM stint._expiries AS x WHERE x.job_id = ANY (late)) < cardinality(late);
END
$$;

COMMENT ON FUNCTION stint._expire_now IS
    'For a producer, ends those of the jobs that are past their expiry. Returns whether any has ended.';
