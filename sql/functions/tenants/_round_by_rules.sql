-- The round of stint._pick_fairly for a queue whose tenants have rules. A tenant with no room costs one step of the
-- index, whatever its backlog, and none of its jobs is locked. tids are the jobs to lease, one for each tenant. served
-- also counts the trials that were over the bound, of which the longest overdue are kept.
CREATE OR REPLACE FUNCTION stint._round_by_rules(
    queue text, priority smallint, after text, from_run_at timestamptz, now timestamptz, want integer,
    take_suspect boolean, worker_version integer, rules jsonb,
    OUT tids tid[], OUT served integer, OUT last_tenant text, OUT rooms jsonb, OUT wait double precision
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    met integer := 0;
    step integer;
    heads tid[];
    tenants text[];
    more_rooms jsonb;
    found_here record;
BEGIN
    SELECT '{}', 0, after, '{}' INTO tids, served, last_tenant, rooms;
    LOOP
        -- It reads further ahead the more tenants it has had to pass over.
        step := want - served + (met - served);
        WITH RECURSIVE round AS (
            SELECT last_tenant COLLATE "C" AS tenant, NULL::tid AS tid
            UNION ALL
            SELECT h.* FROM round AS r, LATERAL (
                SELECT j.tenant, j.ctid FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant
                  AND j.run_at BETWEEN from_run_at AND now AND NOT j._parked AND j._lease_token IS NULL
                ORDER BY j.tenant, j.run_at, j.id LIMIT 1) AS h
        )
        SELECT array_agg(r.tenant), array_agg(r.tid) INTO tenants, heads
        FROM (SELECT * FROM round AS r WHERE r.tid IS NOT NULL LIMIT step) AS r;
        EXIT WHEN heads IS NULL;
        more_rooms := stint._rooms(queue, tenants, rules, now);
        rooms := rooms || more_rooms;

        SELECT array_agg(l.tid) AS tids, count(*) AS jobs, max(l.tenant COLLATE "C") AS last INTO found_here FROM (
            SELECT h.tenant, h.tid FROM (
                -- If the first job is locked, or not for this worker, a later one stands in.
                SELECT h.tenant, coalesce(
                    (SELECT j.ctid FROM stint.jobs AS j
                     WHERE j.ctid = h.tid AND (j.run_at <= now AND NOT j._parked AND j._lease_token IS NULL) IS TRUE
                       AND stint._claimable(j, take_suspect, worker_version)
                     FOR UPDATE SKIP LOCKED),
                    (SELECT j.ctid FROM stint.jobs AS j
                     WHERE j.queue = queue AND j.priority = priority AND j.tenant = h.tenant
                       AND j.run_at BETWEEN from_run_at AND now AND NOT j._parked AND j._lease_token IS NULL
                       AND stint._claimable(j, take_suspect, worker_version)
                     ORDER BY j.run_at, j.id LIMIT 1 FOR UPDATE SKIP LOCKED)) AS tid
                FROM unnest(tenants, heads) AS h (tenant, tid)
                WHERE (more_rooms -> h.tenant -> 'room' = '0') IS NOT TRUE OFFSET 0) AS h
            WHERE h.tid IS NOT NULL LIMIT want - served) AS l;
        tids := tids || found_here.tids;
        served := served + found_here.jobs;
        met := met + cardinality(heads);
        last_tenant := CASE WHEN served = want THEN found_here.last ELSE tenants[cardinality(tenants)] END;
        EXIT WHEN served = want OR cardinality(heads) < step;
    END LOOP;

    IF rules ? 'trials' AND rooms @? '$.* ? (@.room == 1).try_at' THEN
        tids := ARRAY(
            SELECT t.ctid FROM (
                SELECT j.ctid, r.try_at, row_number() OVER (ORDER BY r.try_at) AS n FROM stint.jobs AS j,
                LATERAL (SELECT (rooms -> j.tenant ->> 'try_at')::timestamptz) AS r (try_at)
                WHERE j.ctid = ANY (tids)) AS t
            WHERE t.try_at IS NULL OR t.n <= (rules -> 'trials')::integer);
    END IF;
    IF served < want THEN
        -- The more tenants there are to pass over, the less often an idle worker does it.
        SELECT least(greatest(least(min(w::double precision), greatest(0.1, (met - served) / 2000.0)),
                              (met - served) / 10000.0), 1)
        INTO wait FROM jsonb_path_query(rooms, '$.*.wait') AS w HAVING count(*) > 0;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._round_by_rules IS 'Locks the first due job of each next tenant that has room for one.';
