CREATE OR REPLACE FUNCTION stint._sift(
    queue text, tids tid[], now timestamptz, slots integer, take_suspect boolean, byte_budget integer,
    OUT kept tid[], OUT bytes bigint, OUT crashed boolean, OUT suspect boolean, OUT left_behind boolean, OUT parked tid[],
    OUT last_tenant text
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    keys text[];
    debounced record;
BEGIN
    -- Jobs that end here are out of sight of the statements below.
    PERFORM stint._expire(array_agg(j.id)) FROM stint.jobs AS j
    WHERE j.ctid = ANY (tids) AND j.options ? 'expires_at' HAVING count(*) > 0;
    left_behind := false;
    -- A job may have failed while the enqueue of its newer payload was uncommitted. If another claim
    -- has that job now, the newer one must not start beside it.
    FOR debounced IN
        SELECT j.ctid, j.id, j.tenant, stint._debounce_slot(j.debounce_key, j._extras ->> 'topic') AS slot
        FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND j.debounce_key IS NOT NULL
    LOOP
        CONTINUE WHEN NOT EXISTS (SELECT FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r WHERE r.id <> debounced.id);
        PERFORM stint._supersede(queue, debounced.slot, debounced.tenant);
        IF (SELECT bool_or(r.id < debounced.id AND r._guarantee IS NOT NULL)
            FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r) THEN
            tids := array_remove(tids, debounced.ctid);
        END IF;
    END LOOP;

    -- Given IS NOT NULL, a planner that thinks the table small would read all of jobs_lines.
    keys := ARRAY(SELECT DISTINCT j.ordering_key FROM stint.jobs AS j
                  WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head);
    IF cardinality(keys) > 0 THEN
        IF stint._lock_lines(queue) THEN
            -- A statement of its own, so that it sees all that the lock's last holder did.
            WITH firsts AS MATERIALIZED (SELECT stint._first_in_line(queue, k, now) AS id FROM unnest(keys) AS k)
            SELECT array_agg(j.ctid) INTO parked FROM stint.jobs AS j
            WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head
              AND j.id NOT IN (SELECT f.id FROM firsts AS f WHERE f.id IS NOT NULL);
            -- Their old versions, which tids still points to, are then out of sight.
            IF parked IS NOT NULL THEN
                PERFORM stint._park(queue, parked, now, CASE WHEN cardinality(parked) * 2 > cardinality(tids) THEN 2000 ELSE 0 END);
            END IF;
        ELSE
            tids := ARRAY(SELECT j.ctid FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND (j.ordering_key IS NULL OR j._head));
            left_behind := true;
        END IF;
    END IF;

    -- A job that lost a lease may be what kills workers. It starts at once or not at all, and from
    -- its second crash on it is a suspect, of which a process runs one: so the blame is its alone.
    --
    -- Tenants share the bytes evenly. If some get none, the round resumes after the last that did.
    SELECT array_agg(s.ctid) FILTER (WHERE s.fits), coalesce(sum(s.size) FILTER (WHERE s.fits), 0),
           coalesce(bool_or(s.crashes > 0), false), coalesce(bool_or(s.fits AND s.crashes > 1), false),
           left_behind OR coalesce(bool_or(NOT s.fits), false),
           CASE WHEN bool_or(s.own_before = 0 AND NOT s.in_budget) THEN max(s.tenant) FILTER (WHERE s.in_budget) END
    INTO kept, bytes, crashed, suspect, left_behind, last_tenant
    FROM (
        SELECT j.*, sum(j.size) OVER earlier - j.size < byte_budget AS in_budget,
               sum(j.size) OVER earlier - j.size < byte_budget
               AND (j.crashes = 0 OR count(*) FILTER (WHERE j.crashes > 0) OVER earlier <= slots)
               AND (j.crashes < 2 OR take_suspect AND count(*) FILTER (WHERE j.crashes > 1) OVER earlier = 1) AS fits
        FROM (SELECT l.ctid, l.id, l.run_at, l.tenant, l.crashes, b.size,
                     sum(b.size) OVER (PARTITION BY l.tenant ORDER BY l.run_at, l.id ROWS UNBOUNDED PRECEDING) - b.size AS own_before
              FROM stint.jobs AS l, LATERAL (SELECT l._bytes + coalesce(octet_length(l.checkpoint::text), 0)) AS b (size)
              WHERE l.ctid = ANY (tids)) AS j
        WINDOW earlier AS (ORDER BY j.own_before, j.tenant, j.run_at, j.id ROWS UNBOUNDED PRECEDING)) AS s;
END
$$;

COMMENT ON FUNCTION stint._sift IS 'Of the jobs picked, cancels those whose payload was replaced, parks those whose turn has not come, and leaves behind those that are too large or too risky to take now.';
