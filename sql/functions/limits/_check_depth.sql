-- Counting at every enqueue is slow, and a shared counter would make producers wait for
-- one another. But ids come from one sequence, so the last count plus the ids drawn since
-- bounds the depth, and a new count is needed only when that bound is 10 % over the limit.
CREATE OR REPLACE FUNCTION stint._check_depth(queue text, newest_id bigint) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    max_depth integer;
    depth bigint;
BEGIN
    SELECT q.max_depth INTO max_depth FROM stint.queues AS q
    WHERE q.name = queue AND q.max_depth IS NOT NULL AND (
        SELECT d.depth < q.max_depth AND newest_id > d.as_of_id
               AND d.depth + (newest_id - d.as_of_id) - q.max_depth <= q.max_depth / 10
        FROM stint._depths AS d WHERE d.queue = queue ORDER BY d.as_of_id DESC LIMIT 1) IS NOT TRUE;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    depth := stint._depth(queue, max_depth + 1::bigint);
    IF depth > max_depth THEN
        RAISE EXCEPTION 'queue "%" is full: its max_depth is %', queue, max_depth USING ERRCODE = 'ST429',
            HINT = 'Try again once workers have caught up, or raise max_depth with stint.configure_queue.';
    END IF;
    -- A count as of an id that is yet to be drawn is from before the sequence went back, and bounds nothing.
    DELETE FROM stint._depths AS d WHERE d.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._depths AS l
        WHERE l.queue = queue AND l.as_of_id >= newest_id
          AND (l.as_of_id = newest_id OR l.as_of_id > pg_sequence_last_value('stint._job_ids'))
        FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._depths (queue, as_of_id, depth) VALUES (queue, newest_id, depth);
END
$$;

COMMENT ON FUNCTION stint._check_depth IS
    'Raises if the jobs just inserted, up to newest_id, put their queue past its max_depth.';
