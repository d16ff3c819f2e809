-- FOR UPDATE keeps its lock on a row that changed under it, even if the row no longer matches. So a caller that
-- raced with a claim would block that job's acknowledgement for as long as its own transaction stayed open. Rolling
-- back to the start of a block is the only way to let go of such a lock.
CREATE OR REPLACE FUNCTION stint._lock_unleased(ids bigint[], wait boolean) RETURNS bigint[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    locked bigint[];
    waiting bigint[];
    claimed boolean;
BEGIN
    LOOP
        ids := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids) AND j._lease_token IS NULL);
        BEGIN
            -- The waiting ones first: one that is released meanwhile is then found among the others.
            IF wait THEN
                waiting := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w
                                 WHERE w.id = ANY (ids) ORDER BY 1 FOR UPDATE);
                SELECT array_agg(l.id), bool_or(l._lease_token IS NOT NULL) INTO locked, claimed
                FROM (SELECT j.id, j._lease_token FROM stint.jobs AS j
                      WHERE j.id = ANY (ids) ORDER BY j.id FOR UPDATE) AS l;
            ELSE
                waiting := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w
                                 WHERE w.id = ANY (ids) FOR UPDATE SKIP LOCKED);
                SELECT array_agg(l.id), bool_or(l._lease_token IS NOT NULL) INTO locked, claimed
                FROM (SELECT j.id, j._lease_token FROM stint.jobs AS j
                      WHERE j.id = ANY (ids) ORDER BY j.id FOR UPDATE SKIP LOCKED) AS l;
            END IF;
            IF claimed THEN
                RAISE object_in_use;
            END IF;
            RETURN waiting || locked;
        EXCEPTION WHEN object_in_use THEN
            CONTINUE;
        END;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._lock_unleased IS
    'Locks those of the jobs that hold no lease, and no other, and returns their ids. '
    'It waits for one that another transaction has locked, or else leaves it out.';
