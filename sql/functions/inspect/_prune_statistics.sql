CREATE OR REPLACE FUNCTION stint._prune_statistics(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    keep_from timestamptz := now - interval '7 days';
    pruned integer;
BEGIN
    DELETE FROM stint._flushes AS f
    WHERE f.source = ANY (ARRAY(
        SELECT l.source FROM stint._flushes AS l WHERE l.at < keep_from ORDER BY l.source FOR UPDATE SKIP LOCKED));
    DELETE FROM stint._statistics AS s WHERE s.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._statistics AS l WHERE l.period IN ('minute', 'hour') AND l.at < keep_from
        LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_statistics IS 'stint._prune for statistics older than 7 days.';
