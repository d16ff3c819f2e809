-- Step 2 of stint._claim for a lane with tenants, which it serves round-robin. The results are as for stint._pick.
--
-- A round gives one job to each tenant that has one due, in name order. It may span claims, so the cursor holds the
-- tenant served last. If a whole round fits in one claim, the places left are shared evenly. Jobs with no tenant
-- take their share, in stint._pick, at the end of each round. rules are from stint._tenant_rules, or null if
-- there are none. rooms are then those of the tenants that it met, and wait the seconds until they may allow more.
CREATE OR REPLACE FUNCTION stint._pick_fairly(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[], with_untenanted boolean, rules jsonb,
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer,
    OUT wait double precision, OUT rooms jsonb
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    priority smallint := (cursor -> 'lane')::integer >> 1;
    from_run_at timestamptz := cursor ->> 'run_at';
    after text := coalesce(cursor ->> 'tenant', '');
    served integer;
    last_tenant text;
    rest tid[];
BEGIN
    IF cardinality(unparked) > 0 THEN
        from_run_at := least(from_run_at, (SELECT min(j.run_at) FROM stint.jobs AS j WHERE j.id = ANY (unparked)));
    END IF;

    -- A round has to read past every job that is scheduled for later, so skip it if all the due jobs may start.
    IF after = '' THEN
        SELECT d.* INTO tids, rooms FROM stint._all_due(queue, (cursor -> 'lane')::smallint, from_run_at, now,
                                                        want - coalesce(with_untenanted, false)::integer, rules) AS d;
        IF tids IS NOT NULL THEN
            SELECT array_agg(l.ctid), sum(l._bytes), bool_and(l.plain) INTO tids, bytes, plain
            FROM (SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain FROM stint.jobs AS j
                  WHERE j.ctid = ANY (tids) AND (j.run_at <= now AND NOT j._parked AND j._lease_token IS NULL) IS TRUE
                    AND stint._claimable(j, take_suspect, worker_version)
                  FOR UPDATE SKIP LOCKED) AS l;
            more := false;
            resume := '{"tenant": ""}';
            RETURN;
        END IF;
    END IF;

    IF rules IS NOT NULL THEN
        SELECT r.* INTO tids, served, last_tenant, rooms, wait FROM stint._round_by_rules(
            queue, priority, after, from_run_at, now, want, take_suspect, worker_version, rules) AS r;
        SELECT sum(j._bytes), bool_and(NOT stint._needs_sift(j)) INTO bytes, plain
        FROM stint.jobs AS j WHERE j.ctid = ANY (tids);
    ELSE
        -- A loose index scan: each step locks the first due job of the next tenant.
        WITH RECURSIVE round AS (
            SELECT after COLLATE "C" AS tenant, NULL::tid AS tid, 0 AS bytes, true AS plain
            UNION ALL
            SELECT h.* FROM round AS r,
            LATERAL (
                SELECT j.tenant, j.ctid, j._bytes, NOT stint._needs_sift(j)
                FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant
                  AND j.run_at BETWEEN from_run_at AND now
                  AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
                ORDER BY j.tenant, j.run_at, j.id LIMIT 1
                FOR UPDATE SKIP LOCKED) AS h
        )
        SELECT array_agg(r.tid), count(*), max(r.tenant), sum(r.bytes), bool_and(r.plain)
        INTO tids, served, last_tenant, bytes, plain
        FROM (SELECT * FROM round AS r WHERE r.tid IS NOT NULL LIMIT want) AS r;
    END IF;

    resume := jsonb_build_object('tenant', CASE WHEN served = want THEN last_tenant ELSE '' END);
    more := true;
    IF served = want THEN
        share := 0; -- The round is not over.
    ELSIF after <> '' THEN
        share := 1; -- A round that an earlier claim began has ended.
    ELSIF served = 0 THEN
        more := false;
    ELSE
        -- A whole round fitted, so each tenant gets up to share jobs, one of which it already has.
        share := want / (served + coalesce(with_untenanted, false)::integer);
        SELECT array_agg(m.ctid), share = 1 OR coalesce(max(m.n) = share - 1, false) INTO rest, more
        FROM (SELECT j.tenant, j.run_at, j.id FROM stint.jobs AS j WHERE share > 1 AND j.ctid = ANY (tids)) AS t,
        LATERAL (
            SELECT l.ctid, row_number() OVER () AS n FROM (
                SELECT j.ctid FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant = t.tenant
                  AND (j.run_at, j.id) > (t.run_at, t.id) AND j.run_at <= now
                  AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
                ORDER BY j.run_at, j.id
                LIMIT least(share, (rooms -> t.tenant -> 'room')::integer) - 1
                FOR UPDATE SKIP LOCKED) AS l) AS m;
        IF rest IS NOT NULL THEN
            tids := tids || rest;
            SELECT sum(j._bytes), bool_and(NOT stint._needs_sift(j)) INTO bytes, plain
            FROM stint.jobs AS j WHERE j.ctid = ANY (tids);
        END IF;
        IF NOT more THEN
            share := NULL;
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick_fairly IS
    'Locks the next due jobs of a lane, tenant by tenant. '
    'share is how many jobs with no tenant may follow; null is any number.';
