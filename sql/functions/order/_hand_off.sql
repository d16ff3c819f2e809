-- A line's next job would wait for the acknowledgement to commit, and then for a claim. A worker with slots to spare
-- sends this along with the acknowledgement instead. It needs no stint._lock_lines: until this transaction commits,
-- every other still sees the job that has ended as first in the line.
--
-- It takes only a job that needs no closer look, of a queue with no limits. Otherwise the turn stays for a claim.
CREATE OR REPLACE FUNCTION stint._hand_off(
    claimer bigint, token bigint, lease_seconds double precision, of_queue text, guarantee "char", key text
) RETURNS TABLE (id bigint, payload jsonb, run_at timestamptz, created_at timestamptz, idempotency_key text,
                 details jsonb)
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
    now timestamptz := clock_timestamp();
    turn tid;
    next tid;
BEGIN
    -- Without a turn of its own, this transaction has ended no job of the line.
    SELECT (SELECT t.ctid FROM stint._turns AS t
            WHERE t.queue = of_queue AND t.ordering_key = key AND t.xmin = pg_current_xact_id()::xid
            ORDER BY t.id DESC LIMIT 1), j.ctid
    INTO turn, next FROM stint.jobs AS j
    WHERE j.ctid = (SELECT f.tid FROM stint._line_front(of_queue, key, now) AS f)
      AND j._parked AND j.run_at <= now AND j.crashes = 0
      AND num_nonnulls(j._guarantee, j.tenant, j.debounce_key, j.checkpoint, j.options) = 0
      AND NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = of_queue AND stint._is_restricted(q))
      AND (SELECT true FROM stint._cancellations AS c WHERE c.job_id = j.id LIMIT 1) IS NULL
    FOR UPDATE SKIP LOCKED;
    IF turn IS NULL THEN
        RETURN;
    ELSIF guarantee <> 't' THEN
        PERFORM stint._lease_durability(true);
    END IF;

    RETURN QUERY
    WITH taken AS (DELETE FROM stint._turns AS t WHERE t.ctid = turn)
    UPDATE stint.jobs AS j
    SET leased_until = now + make_interval(secs => lease_seconds), _lease_token = token, worker_id = claimer,
        _guarantee = guarantee, _parked = false, _head = true
    WHERE j.ctid = next
    RETURNING j.id, j.payload, j.run_at, j.created_at, j.idempotency_key, stint._worker_details(j, NULL);
END
$$;

COMMENT ON FUNCTION stint._hand_off IS
    'Leases the next job of a line whose first this transaction has just acknowledged. Access: worker.';
