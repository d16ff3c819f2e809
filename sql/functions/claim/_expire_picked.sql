CREATE OR REPLACE FUNCTION stint._expire_picked(late bigint[], picked integer) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    first record;
    ended integer;
BEGIN
    SELECT j.queue, j._lane AS lane, j.run_at, j.id INTO first FROM stint.jobs AS j WHERE j.id = late[1];
    ended := stint._expire(late);
    IF ended < cardinality(late) THEN
        RETURN ended > 0;
    END IF;
    -- If most of a small pick had expired, so have the jobs behind it, most likely. A worker with one free slot
    -- would need a claim for each of them before it reached a job that it can run.
    IF ended * 2 > picked AND ended < 250 THEN
        PERFORM stint._expire(ARRAY(
            SELECT j.id FROM stint.jobs AS j
            WHERE j.queue = first.queue AND j._lane = first.lane AND (j.run_at, j.id) > (first.run_at, first.id)
              AND NOT j._parked
            ORDER BY j.run_at, j.id LIMIT 250));
    END IF;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._expire_picked IS
    'Ends the jobs of a claim''s pick that are past their expiry. Returns whether it left some for the next claim.';
