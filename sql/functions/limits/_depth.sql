CREATE OR REPLACE FUNCTION stint._depth(queue text, up_to bigint) RETURNS bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT count(*) FROM (
        SELECT FROM stint.jobs AS j WHERE j.queue = queue AND NOT j._parked
        UNION ALL
        SELECT FROM stint.jobs AS j WHERE j.queue = queue AND j.ordering_key IS NOT NULL AND j._parked
        UNION ALL
        SELECT FROM stint._waiting_jobs AS w WHERE w.queue = queue
        LIMIT up_to) AS live);
END
$$;

COMMENT ON FUNCTION stint._depth IS 'Counts a queue''s live jobs, stopping at up_to.';
