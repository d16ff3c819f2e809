-- Either table may be large, so the search skips along the ids of dead letters and of blockers in turn. It takes a
-- bounded number of steps, and reads a bounded number of waiters.
CREATE OR REPLACE FUNCTION stint._dead_blockers(most integer)
RETURNS TABLE (id bigint, queue text, holds bigint, holds_more boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    allowance integer := 10000;
    edges bigint;
BEGIN
    id := 0;
    FOR step IN 1 .. 5000 LOOP
        SELECT d.id, d.queue INTO id, queue FROM stint.dead_letters AS d
        WHERE d.id >= (SELECT min(e.blocker_id) FROM stint._blockers AS e WHERE e.blocker_id > id)
        ORDER BY d.id LIMIT 1;
        EXIT WHEN NOT FOUND OR most = 0;

        -- What waits for a held job is held too.
        WITH RECURSIVE reached (job_id, held) AS (
            SELECT p.job_id, p.part IS NOT NULL AND NOT p.regardless
            FROM stint._pending_blockers AS p WHERE p.blocker_id = id
            UNION
            SELECT p.job_id, p.part IS NOT NULL FROM reached AS r,
            LATERAL (SELECT * FROM stint._pending_blockers AS l WHERE l.blocker_id = r.job_id OFFSET 0) AS p
            WHERE r.held
        )
        SELECT count(*) FILTER (WHERE r.held), count(*) INTO holds, edges
        FROM (SELECT * FROM reached LIMIT allowance) AS r;
        holds_more := edges = allowance;
        allowance := greatest(allowance - edges, 20);
        CONTINUE WHEN holds = 0;
        most := most - 1;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._dead_blockers IS
    'The first dead letters that jobs wait for, and how many each holds, directly or not. Access: reader.';
