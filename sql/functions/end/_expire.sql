-- Every job that expires ends here: from a claim (stint._expire_picked), from upkeep (stint._expire_due), or from a
-- producer that repeats its key (stint._expire_now). A running attempt is allowed to finish.
--
-- Each payload is copied to the history, so one call stops after 8 MiB of them.
CREATE OR REPLACE FUNCTION stint._expire(ids bigint[]) RETURNS integer
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    late bigint[];
BEGIN
    WITH idle AS (
        SELECT j.id, j._bytes FROM stint.jobs AS j
        WHERE j.id = ANY (ids) AND j._lease_token IS NULL AND (j.options ->> 'expires_at')::timestamptz <= now
        FOR UPDATE SKIP LOCKED
    ), waiting AS (
        SELECT w.id, w._bytes FROM stint._waiting_jobs AS w
        WHERE w.id = ANY (ids) AND (w.options ->> 'expires_at')::timestamptz <= now
        FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(s.id) INTO late
    FROM (SELECT l.id, sum(l._bytes) OVER (ROWS UNBOUNDED PRECEDING) - l._bytes AS bytes_before
          FROM (TABLE idle UNION ALL TABLE waiting) AS l
          -- After a bad restore two jobs may share an id. Finishing this one would then raise, and hold up the rest.
          WHERE (SELECT true FROM stint.finished_jobs AS f WHERE f.id = l.id) IS NULL) AS s
    WHERE s.bytes_before < 8 << 20;
    IF late IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM stint._finish_many(late, 'expired');
    PERFORM stint._note_unrun(late);
    RETURN cardinality(late);
END
$$;

COMMENT ON FUNCTION stint._expire IS
    'Ends those of the jobs that hold no lease, are not locked and are past their expiry. Returns how many.';
