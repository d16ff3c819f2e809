-- The fast path of stint._claim, for an idle worker that has heard of a job. Every cache is cold then, and the
-- many small steps of stint._claim take longer than the lease itself. This is the usual case in one statement.
CREATE OR REPLACE FUNCTION stint._claim_plain(
    claimer bigint, token bigint, lease_seconds double precision, of_queue text, guarantee "char",
    from_run_at timestamptz, from_id bigint, want integer, byte_budget integer, worker_version integer DEFAULT 2
) RETURNS TABLE (id bigint, payload jsonb, run_at timestamptz, created_at timestamptz, idempotency_key text)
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
    durability text := stint._lease_durability(guarantee <> 't');
BEGIN
    RETURN QUERY
    WITH locked AS MATERIALIZED (
        SELECT j.ctid, j._bytes,
               j.ordering_key IS NULL AND stint._is_plain(j) AND stint._claimable(j, false, worker_version) AS plain
        FROM stint.jobs AS j
        WHERE j.queue = of_queue AND j._lane = 0 AND (j.run_at, j.id) >= (from_run_at, from_id) AND j.run_at <= now
          AND NOT j._parked AND j._lease_token IS NULL
          AND NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = of_queue AND stint._is_restricted(q))
          AND (SELECT true FROM stint._cancellations AS c ORDER BY c.job_id LIMIT 1) IS NULL
        ORDER BY j.run_at, j.id LIMIT want
        FOR UPDATE OF j SKIP LOCKED
    )
    UPDATE stint.jobs AS j
    SET leased_until = now + make_interval(secs => lease_seconds), _lease_token = token, worker_id = claimer,
        _guarantee = guarantee
    WHERE j.ctid = ANY ((SELECT array_agg(l.ctid) FROM locked AS l
                         HAVING bool_and(l.plain) AND sum(l._bytes) <= byte_budget)::tid[])
    RETURNING j.id, j.payload, j.run_at, j.created_at, j.idempotency_key;
END
$$;

COMMENT ON FUNCTION stint._claim_plain IS
    'Leases the next due jobs of a queue''s lane 0, if the queue has no limits and they have no option but a key. '
    'Otherwise it leases none, and leaves them to stint._claim. Access: worker.';
