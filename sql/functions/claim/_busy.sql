CREATE OR REPLACE FUNCTION stint._busy(queues text[]) RETURNS boolean
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    RETURN EXISTS (
        SELECT FROM unnest(queues) AS n (name)
        WHERE (SELECT q.paused FROM stint.queues AS q WHERE q.name = n.name) IS NOT TRUE
          AND ((SELECT true FROM stint._turns AS t WHERE t.queue = n.name LIMIT 1)
            OR (SELECT stint._any_unheld(n.name, now) FROM stint.jobs AS j
                WHERE j.queue = n.name AND NOT j._parked AND j.run_at <= now LIMIT 1)))
        OR stint._waits_busy(queues, now);
END
$$;

COMMENT ON FUNCTION stint._busy IS
    'Whether any of these queues has a job that is due, running or being released, '
    'and that neither a pause nor a breaker holds. Access: worker.';
