-- The step before stint._claim: tells a worker which lanes have jobs, and when the first of each is due. A lane is
-- the part of a queue with one priority, with or without tenants; see stint._lane.
--
-- Finished jobs leave dead index entries at the head of a lane, and while any old snapshot is open each costs a
-- visit to the table. So a worker asks about index ranges that start where it left off, and only now and then about
-- whole queues. Element i of the arrays is one range: from (lane, run_at, id) up to a lane that is excluded.
--
-- Statistics on stint.jobs are always out of date, so the settings leave the planner only one plan.
CREATE OR REPLACE FUNCTION stint._look(
    queues text[], from_lanes integer[], from_run_ats timestamptz[], from_ids bigint[], below_lanes integer[]
) RETURNS TABLE (queue text, lane integer, run_at timestamptz, id bigint, now timestamptz)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    clock timestamptz := clock_timestamp();
    waits_at timestamptz := (SELECT n.due_at FROM stint._wait_notes AS n ORDER BY n.due_at LIMIT 1);
BEGIN
    -- First, so that this look finds the jobs that it releases. If a server crash undoes that, it is done again.
    IF waits_at <= clock THEN
        waits_at := stint._advance_waits();
        clock := clock_timestamp();
        PERFORM stint._lease_durability(false);
    END IF;

    RETURN QUERY
    WITH RECURSIVE heads AS (
        SELECT s.queue, s.below, h._lane, h.run_at, h.id
        FROM unnest(queues, from_lanes, from_run_ats, from_ids, below_lanes) AS s (queue, lane, run_at, id, below),
        LATERAL (
            SELECT j._lane, j.run_at, j.id FROM stint.jobs AS j
            WHERE j.queue = s.queue AND (j._lane, j.run_at, j.id) >= (s.lane::smallint, s.run_at, s.id)
              AND j._lane < s.below AND NOT j._parked AND j._lease_token IS NULL
            ORDER BY j._lane, j.run_at, j.id LIMIT 1) AS h
        UNION ALL
        SELECT p.queue, p.below, h._lane, h.run_at, h.id
        FROM heads AS p,
        LATERAL (
            SELECT j._lane, j.run_at, j.id FROM stint.jobs AS j
            WHERE j.queue = p.queue AND j._lane > p._lane AND j._lane < p.below
              AND NOT j._parked AND j._lease_token IS NULL
            ORDER BY j._lane, j.run_at, j.id LIMIT 1) AS h
    )
    SELECT h.queue, h._lane::integer, h.run_at, h.id, clock FROM heads AS h;

    -- Rows with id 0 are not jobs. One with a queue says that it may have jobs to unpark; see stint._unpark. The
    -- last has no queue, and carries the time. Its lane is 1 if waiting jobs need a look at its run_at.
    IF pg_relation_size('stint._turns') > 0 THEN
        RETURN QUERY
        SELECT q.name, 0, clock, 0::bigint, clock FROM (SELECT DISTINCT unnest(queues)) AS q (name)
        WHERE (SELECT true FROM stint._turns_from_floor(q.name, clock) LIMIT 1);
    END IF;
    RETURN QUERY SELECT '', num_nonnulls(waits_at), coalesce(waits_at, clock), 0::bigint, clock;
END
$$;

COMMENT ON FUNCTION stint._look IS
    'The first unleased job of each lane, due or not, within the given ranges of the claim index. Access: worker.';
