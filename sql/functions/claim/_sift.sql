-- Step 3 of stint._claim, for jobs that need a closer look or that exceed the byte budget. It returns
--   kept, bytes  the jobs to lease, and their size
--   crashed      a picked job has crashed before, and needs a reserved slot
--   suspect      a kept job has crashed twice or more
--   left_behind  a job stays due and unleased, so the cursor must not move past it
--   parked       the jobs that now wait in line
--   last_tenant  where the round resumes, if the bytes ran out before every tenant had a job
--
-- Rows are addressed by ctid. One that is deleted or updated here no longer matches tids in later statements.
CREATE OR REPLACE FUNCTION stint._sift(
    queue text, tids tid[], now timestamptz, slots integer, take_suspect boolean, byte_budget integer,
    OUT kept tid[], OUT bytes bigint, OUT crashed boolean, OUT suspect boolean, OUT left_behind boolean,
    OUT parked tid[], OUT last_tenant text
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    late bigint[] := ARRAY(
        SELECT j.id FROM stint.jobs AS j
        WHERE j.ctid = ANY (tids) AND (j.options ->> 'expires_at')::timestamptz <= clock_timestamp());
    keys text[];
    lowest bigint[];
    debounced record;
BEGIN
    left_behind := false;
    -- A job past its expiry ends here instead of starting.
    IF late <> '{}' THEN
        left_behind := stint._expire_picked(late, cardinality(tids));
        tids := ARRAY(SELECT j.ctid FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND (j.id <> ALL (late)) IS TRUE);
    END IF;

    -- A debounced job may have failed while the enqueue of its newer payload was uncommitted, which leaves both
    -- waiting. Cancel the older. If another claim has it locked, the newer one must not start beside it.
    FOR debounced IN
        SELECT j.ctid, j.id, stint._named_tenant(j.tenant, j._extras) AS tenant,
               stint._debounce_slot(j.debounce_key, j._extras ->> 'topic') AS slot
        FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND j.debounce_key IS NOT NULL
    LOOP
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r WHERE r.id <> debounced.id);
        PERFORM stint._supersede(queue, debounced.slot, debounced.tenant);
        IF (SELECT bool_or(r.id < debounced.id AND r._guarantee IS NOT NULL)
            FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r) THEN
            tids := array_remove(tids, debounced.ctid);
        END IF;
    END LOOP;

    -- Of the jobs with one ordering key, only the first in line may start, and the others are parked. num_nonnulls
    -- stands for IS NOT NULL, with which a planner that thinks the table small would read all of the index
    -- jobs_lines.
    SELECT array_agg(l.ordering_key), array_agg(l.id) INTO keys, lowest
    FROM (SELECT j.ordering_key, min(j.id) AS id FROM stint.jobs AS j
          WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head GROUP BY 1) AS l;
    IF keys IS NOT NULL THEN
        IF stint._lock_lines(queue) THEN
            -- A job is below its floor if it has come due since, or if its row was changed by hand.
            PERFORM stint._drop_floors(array_fill(queue, ARRAY[cardinality(keys)]), keys, lowest);
            -- A statement of its own, so that its snapshot has all that the lock's last holder committed.
            WITH firsts AS MATERIALIZED (SELECT f.id FROM unnest(keys) AS k, stint._line_front(queue, k, now) AS f)
            SELECT array_agg(j.ctid) INTO parked FROM stint.jobs AS j
            WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head
              AND j.id NOT IN (SELECT f.id FROM firsts AS f);
            -- If most of the pick had to be parked, the lines are long, so park further along them too.
            IF parked IS NOT NULL THEN
                PERFORM stint._park(queue, parked, now,
                                    CASE WHEN cardinality(parked) * 2 > cardinality(tids) THEN 2000 ELSE 0 END);
            END IF;
        ELSE
            tids := ARRAY(SELECT j.ctid FROM stint.jobs AS j
                          WHERE j.ctid = ANY (tids) AND (j.ordering_key IS NULL OR j._head));
            left_behind := true;
        END IF;
    END IF;

    -- A job whose lease was lost may be what kills workers, so it is taken only if a slot is reserved for it. From
    -- its second crash on it is a suspect. A worker runs one suspect at a time, so that the next crash points to
    -- one job.
    --
    -- Tenants share the bytes evenly: jobs are ranked by own_before, the bytes that their tenant has ahead of them.
    -- If some tenants get nothing, the round resumes after the last that got a job.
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
                     sum(b.size) OVER (PARTITION BY l.tenant ORDER BY l.run_at, l.id ROWS UNBOUNDED PRECEDING)
                         - b.size AS own_before
              FROM stint.jobs AS l,
              LATERAL (SELECT l._bytes + coalesce(octet_length(l.checkpoint::text), 0)) AS b (size)
              WHERE l.ctid = ANY (tids)) AS j
        WINDOW earlier AS (ORDER BY j.own_before, j.tenant, j.run_at, j.id ROWS UNBOUNDED PRECEDING)) AS s;
END
$$;

COMMENT ON FUNCTION stint._sift IS
    'Of the jobs picked, ends those that have expired or whose payload was replaced, parks those that are not first '
    'in line, and leaves behind those that are too large or too risky to take now.';
