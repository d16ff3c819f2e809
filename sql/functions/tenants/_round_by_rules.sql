-- The round of stint._pick_fairly for a queue whose tenants have rules. A tenant with no room costs one step of the
-- index, whatever its backlog, and none of its jobs is locked. The arrays have an element for each job that is to
-- be leased. served also counts the trials that were over the bound, of which the longest overdue are kept.
CREATE OR REPLACE FUNCTION stint._round_by_rules(
    queue text, priority smallint, after text, from_run_at timestamptz, now timestamptz, want integer,
    take_suspect boolean, worker_version integer, rules jsonb
) RETURNS TABLE (
    tids tid[], tenants text[], run_ats timestamptz[], ids bigint[], rooms integer[], served integer, last_tenant text,
    bytes bigint, plain boolean, wait double precision
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    RETURN QUERY
    WITH RECURSIVE round AS (
        SELECT after COLLATE "C" AS tenant, NULL::jsonb AS rule, NULL::tid AS tid, NULL::timestamptz AS run_at,
               NULL::bigint AS id, 0 AS bytes, true AS plain, 0 AS served
        UNION ALL
        SELECT h.tenant, t.rule, l.*, r.served + (l.id IS NOT NULL)::integer
        FROM round AS r
        CROSS JOIN LATERAL (
            SELECT j.tenant, j.run_at, j.id FROM stint.jobs AS j
            WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant
              AND j.run_at BETWEEN from_run_at AND now AND NOT j._parked AND j._lease_token IS NULL
            ORDER BY j.tenant, j.run_at, j.id LIMIT 1) AS h
        CROSS JOIN LATERAL stint._tenant_rule(queue, h.tenant, rules, now) AS t
        LEFT JOIN LATERAL (
            SELECT j.ctid, j.run_at, j.id, j._bytes, NOT stint._needs_sift(j) FROM stint.jobs AS j
            WHERE (t.rule -> 'room' = '0') IS NOT TRUE
              AND j.queue = queue AND j.priority = priority AND j.tenant = h.tenant
              AND (j.run_at, j.id) >= (h.run_at, h.id) AND j.run_at <= now
              AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
            ORDER BY j.run_at, j.id LIMIT 1
            FOR UPDATE SKIP LOCKED) AS l ON true
        WHERE r.served < want
    ), kept AS (
        SELECT * FROM round AS r WHERE r.id IS NOT NULL AND (r.rule ? 'try_at') IS NOT TRUE
        UNION ALL
        (SELECT * FROM round AS r WHERE r.id IS NOT NULL AND r.rule ? 'try_at'
         ORDER BY (r.rule ->> 'try_at')::timestamptz LIMIT greatest((rules -> 'trials')::integer, 0))
    )
    SELECT k.tids, k.tenants, k.run_ats, k.ids, k.rooms, m.served, m.last_tenant, k.bytes, k.plain,
           -- The more tenants there are to step over, the less often an idle worker does it.
           CASE WHEN m.wait IS NOT NULL
                THEN least(greatest(least(m.wait, greatest(0.1, m.held / 2000.0)), m.held / 10000.0), 1) END
    FROM (SELECT array_agg(r.tid) AS tids, array_agg(r.tenant) AS tenants, array_agg(r.run_at) AS run_ats,
                 array_agg(r.id) AS ids, array_agg((r.rule -> 'room')::integer) AS rooms, sum(r.bytes) AS bytes,
                 bool_and(r.plain) AS plain
          FROM kept AS r) AS k,
         (SELECT max(r.served) AS served, max(r.tenant) AS last_tenant, count(*) FILTER (WHERE r.id IS NULL) AS held,
                 min((r.rule -> 'wait')::double precision) AS wait
          FROM round AS r) AS m;
END
$$;

COMMENT ON FUNCTION stint._round_by_rules IS 'Locks the first due job of each next tenant that has room for one.';
