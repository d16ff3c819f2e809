CREATE OR REPLACE FUNCTION stint._read_pending(
    ids bigint[], regardless boolean, OUT holding bigint[], OUT cancels bigint, OUT lost bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    n integer := cardinality(ids);
BEGIN
    -- A batch's ids are consecutive, and most often all of a part have succeeded or none has ended. One range scan
    -- tells that, for a tenth of the cost of looking each up.
    IF n > 1 AND ids[n] - ids[1] + 1 = n THEN
        IF n = (SELECT count(*) FROM stint.finished_jobs AS f
                WHERE f.id BETWEEN ids[1] AND ids[n] AND f.state = 'succeeded' AND f.xmax = '0'::xid) THEN
            RETURN;
        ELSIF n = (SELECT count(*) FROM stint.jobs AS j WHERE j.id BETWEEN ids[1] AND ids[n]) THEN
            holding := ids;
            RETURN;
        END IF;
    END IF;

    WITH facts AS MATERIALIZED (
        SELECT i.id, b.queue, b.tenant, b.state, b.fleeting, CASE WHEN b.fleeting THEN b.result END AS result,
               stint._blocker_effect(b.state, regardless) AS effect
        FROM unnest(ids) AS i (id)
        LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = i.id LIMIT 1) AS b ON true
    ), copies AS (
        -- Whoever is deleting such a row may have looked for its waiters before this one's enqueue committed.
        INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
        SELECT f.id, f.queue, f.tenant, f.state, f.result FROM facts AS f WHERE f.fleeting ON CONFLICT DO NOTHING
    )
    SELECT array_agg(f.id ORDER BY f.id) FILTER (WHERE f.effect = 'holds'),
           min(f.id) FILTER (WHERE f.effect = 'cancels'), min(f.id) FILTER (WHERE f.effect = 'lost')
    INTO holding, cancels, lost FROM facts AS f;
END
$$;

COMMENT ON FUNCTION stint._read_pending IS
    'Of these blockers, ascending: those that hold their waiter, the first that cancels it, and the first lost.';
