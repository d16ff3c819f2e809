-- A job with no tenant is only locked, since stint._pick takes it by its id. Its lease then unparks it, which saves a
-- write, and stint._claim unparks one that it does not lease. A tenant's job must be found in the tenants' round.
CREATE OR REPLACE FUNCTION stint._take_turns(queue text, tids tid[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
    unparked bigint[];
    stuck tid[];
    for_dead tid[];
BEGIN
    WITH turns AS MATERIALIZED (
        SELECT t.ctid, t.ordering_key = '' AS for_dead, CASE WHEN f.parked THEN f.id END AS id, f.tid
        FROM stint._turns AS t LEFT JOIN LATERAL stint._line_front(queue, t.ordering_key, now) AS f ON true
        WHERE t.ctid = ANY (tids)
    ), freed AS MATERIALIZED (
        SELECT l.id, l.ctid, l.tenant FROM stint.jobs AS l
        WHERE l.ctid = ANY (ARRAY(SELECT t.tid FROM turns AS t WHERE t.id IS NOT NULL)) AND l._parked
        FOR UPDATE SKIP LOCKED
    ), tenanted AS (
        UPDATE stint.jobs AS j SET _parked = false
        WHERE j.ctid = ANY (ARRAY(SELECT f.ctid FROM freed AS f WHERE f.tenant IS NOT NULL))
    )
    -- A turn is stuck if an open transaction is cancelling or debouncing its job.
    SELECT ARRAY(SELECT f.id FROM freed AS f),
           array_agg(t.ctid) FILTER (WHERE t.id IS NOT NULL AND t.tid NOT IN (SELECT f.ctid FROM freed AS f)),
           array_agg(t.ctid) FILTER (WHERE t.for_dead)
    INTO unparked, stuck, for_dead FROM turns AS t;

    -- A turn with an empty key stands for every line that a dead letter holds.
    IF for_dead IS NOT NULL AND NOT stint._release_lines(queue) THEN
        stuck := stuck || for_dead;
    END IF;
    IF stuck IS NOT NULL THEN
        UPDATE stint._turns AS t SET blocked = true WHERE t.ctid = ANY (stuck) AND NOT t.blocked;
        tids := ARRAY(SELECT unnest(tids) EXCEPT SELECT unnest(stuck));
    END IF;
    DELETE FROM stint._turns AS t WHERE t.ctid = ANY (tids);
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._take_turns IS
    'Locks the parked first job of each of these turns'' lines, and returns their ids. '
    'The caller holds stint._lock_lines.';
