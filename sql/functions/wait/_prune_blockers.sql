CREATE OR REPLACE FUNCTION stint._prune_blockers(batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    waiters bigint[] := ARRAY(SELECT p.job_id FROM stint._pruned_waiters AS p ORDER BY p.job_id LIMIT batch);
    blockers bigint[];
BEGIN
    IF waiters = '{}' THEN
        RETURN 0;
    END IF;
    WITH gone AS (
        DELETE FROM stint._blockers AS e WHERE e.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._blockers AS l WHERE l.job_id = ANY (waiters) LIMIT batch))
        RETURNING e.blocker_id
    )
    SELECT ARRAY(TABLE gone) INTO blockers;

    DELETE FROM stint._blocker_outcomes AS c
    WHERE c.job_id = ANY (blockers)
      AND (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = c.job_id LIMIT 1) IS NULL;
    DELETE FROM stint._pruned_waiters AS p
    WHERE p.job_id = ANY (waiters)
      AND (SELECT true FROM stint._blockers AS e WHERE e.job_id = p.job_id LIMIT 1) IS NULL;
    RETURN cardinality(blockers);
END
$$;

COMMENT ON FUNCTION stint._prune_blockers IS
    'Forgets up to one batch of the blockers of jobs whose history is gone, and returns how many.';
