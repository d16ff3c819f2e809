-- How a job waits for others:
--   1. This function puts it in stint._waiting_jobs, and splits the blockers that hold it into parts, each a row of
--      stint._watches. Only one blocker of a part is watched, so the others run and end as if nobody waited.
--   2. A watched blocker is marked "linked" in its _extras, which makes its acknowledgement call stint._on_end. If it
--      was all that the job waited for, stint._free_waiters releases the job there and then. Otherwise it leaves a
--      note, and so does every ending that is not a success.
--   3. Workers apply the notes in stint._advance_waits. stint._check_waiter drops the blockers that count from a
--      part, and watches one of the rest. With the last part gone, stint._release_waiters moves the job to stint.jobs.
--
-- A blocker may end while this transaction is open, and then neither sees the other. Locking it would make its worker
-- wait for a producer. So a blocker is marked here only if this transaction wrote its row. For any other, a note has
-- a worker check the part after the commit.
CREATE OR REPLACE FUNCTION stint._start_waiting(j stint.jobs, blockers bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    -- Small enough for a row of stint._watches to be stored as it is.
    part_size constant integer := 1000;
    regardless boolean := (j._extras ? 'regardless') IS TRUE;
    seen record;
BEGIN
    WITH facts AS MATERIALIZED (
        SELECT i.id, b.queue, b.state, b.result, b.tenant, b.debounce_key, b.written_by,
               stint._blocker_effect(b.state, regardless) AS effect
        FROM (SELECT DISTINCT unnest(blockers)) AS i (id)
        LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = i.id LIMIT 1) AS b ON true
    ), edges AS (
        INSERT INTO stint._blockers (job_id, blocker_id) SELECT j.id, f.id FROM facts AS f ORDER BY f.id
        ON CONFLICT DO NOTHING RETURNING true
    ), copies AS (
        -- Retention cannot see these edges until they commit.
        INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
        SELECT f.id, f.queue, f.tenant, f.state, f.result FROM facts AS f
        WHERE f.effect <> 'holds' AND f.state <> 'dead' ON CONFLICT DO NOTHING
    )
    SELECT array_agg(f.id ORDER BY f.id) FILTER (WHERE f.effect = 'holds') AS pending,
           bool_and((f.written_by = pg_current_xact_id()::xid) IS TRUE) FILTER (WHERE f.effect = 'holds') AS own,
           min(f.id) FILTER (WHERE f.effect = 'cancels') AS cancels,
           min(f.id) FILTER (WHERE f.effect = 'lost') AS unknown,
           min(f.id) FILTER (WHERE f.debounce_key IS NOT NULL) AS debounced,
           array_agg(DISTINCT f.queue) FILTER (WHERE EXISTS (TABLE edges)) AS queues
    INTO seen FROM facts AS f;
    PERFORM stint._check_blockers(seen.unknown, seen.debounced, seen.queues);

    -- It is marked from the start, so that a chain's links need no second write.
    j._extras := coalesce(j._extras, '{}') || '{"linked": true}';
    j._wakes := true;
    IF seen.cancels IS NOT NULL THEN
        PERFORM stint._fail_waiter(j, seen.cancels);
        RETURN;
    ELSIF seen.pending IS NULL THEN
        j.run_at := greatest(j.run_at, clock_timestamp());
        INSERT INTO stint.jobs VALUES (j.*);
        IF j.ordering_key IS NOT NULL THEN
            PERFORM stint._join_lines(ARRAY[j.queue], ARRAY[j.ordering_key], ARRAY[j.id]);
        END IF;
        RETURN;
    END IF;

    WITH waiter AS (
        INSERT INTO stint._waiting_jobs VALUES (j.*)
    ), watches AS (
        -- Jobs tend to end in the order of their ids, so the highest is the one to watch.
        INSERT INTO stint._watches AS w (job_id, part, watched, decisive, regardless, pending)
        SELECT j.id, max(p.id), max(p.id), cardinality(seen.pending) = 1, regardless, array_agg(p.id ORDER BY p.id)
        FROM unnest(seen.pending) WITH ORDINALITY AS p (id, n) GROUP BY (p.n - 1) / part_size
        RETURNING w.part
    ), marked AS (
        UPDATE stint.jobs AS l SET _extras = coalesce(l._extras, '{}') || '{"linked": true}'
        WHERE seen.own AND l.id = ANY (ARRAY(TABLE watches)) AND (l._extras ? 'linked') IS NOT TRUE
    )
    INSERT INTO stint._wait_notes (kind, job_id, part, queue)
    SELECT 'check', j.id, w.part, CASE WHEN w.part = seen.pending[cardinality(seen.pending)] THEN '' END
    FROM watches AS w WHERE NOT seen.own;
END
$$;

COMMENT ON FUNCTION stint._start_waiting IS
    'Stores a whole job that is in no table, to wait for others. Their states may release or cancel it at once.';
