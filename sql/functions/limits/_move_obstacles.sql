CREATE OR REPLACE FUNCTION stint._move_obstacles(source text, target text, force boolean, locked bigint[])
RETURNS TABLE (id bigint, obstacle text)
LANGUAGE plpgsql STABLE
-- Statistics may say that the queue is empty, and a loop within a loop would then never end.
SET enable_nestloop = off
AS $$
BEGIN
    RETURN QUERY
    WITH own AS (
        SELECT j.id, j.ordering_key, j._head, CASE
            WHEN l.id IS NULL THEN 'running'
            WHEN j.idempotency_key IS NOT NULL
                 AND stint._key_owner(target, j.idempotency_key, t.topic) <> j.id THEN 'key_taken'
            WHEN j.options ? 'unique_key' AND (
                SELECT true FROM stint._unique_keys AS u
                WHERE u.queue = target AND u.key = j.options ->> 'unique_key'
                  AND u.topic = coalesce(j._extras ->> 'topic', '')) THEN 'key_taken'
            WHEN j.possible_duplicate AND force IS NOT TRUE THEN 'possible_duplicate' END AS obstacle
        FROM stint._live_jobs AS j
        LEFT JOIN unnest(locked) AS l (id) ON l.id = j.id
        LEFT JOIN stint._topic_keys AS t ON t.queue = source AND t.key = j.idempotency_key AND t.job_id = j.id
        WHERE j.queue = source
    ), taken AS (
        SELECT j.ordering_key FROM stint._live_jobs AS j
        WHERE j.queue = target AND j.ordering_key IS NOT NULL AND j._head
        UNION ALL
        SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = target AND d.holds_line
    ), stuck AS (
        -- A line moves whole or not at all, and two lines merge only if one has not started.
        SELECT o.ordering_key FROM own AS o WHERE o.obstacle IS NOT NULL
        UNION
        SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = source AND d.holds_line
        UNION
        SELECT o.ordering_key FROM own AS o JOIN taken AS t USING (ordering_key) WHERE o._head
    )
    SELECT o.id, coalesce(o.obstacle, CASE WHEN s.ordering_key IS NOT NULL THEN 'in_line' END)
    FROM own AS o LEFT JOIN stuck AS s USING (ordering_key);
END
$$;

COMMENT ON FUNCTION stint._move_obstacles IS
    'For each live job of a queue, what keeps it from moving to another, or null. '
    'The caller has locked the waiting ones.';
