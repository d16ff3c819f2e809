CREATE OR REPLACE FUNCTION stint._prune(batch integer) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    pruned integer := 0;
BEGIN
    IF NOT pg_try_advisory_xact_lock(1937008947, 1) THEN
        RETURN 0;
    END IF;
    PERFORM stint._apply_cancellations();
    PERFORM stint._note_last_states();
    PERFORM stint._prune_tenants(now);
    PERFORM stint._prune_bulk_runs(now);
    DELETE FROM stint._progress AS p WHERE p.job_id = ANY (ARRAY(
        SELECT l.job_id FROM stint._progress AS l
        WHERE (SELECT j._lease_token FROM stint.jobs AS j WHERE j.id = l.job_id) IS DISTINCT FROM l.token
        ORDER BY l.job_id FOR UPDATE SKIP LOCKED));
    DELETE FROM stint._depths AS d WHERE d.ctid = ANY (ARRAY(
        SELECT o.ctid FROM stint._depths AS o
        WHERE o.as_of_id < (SELECT max(l.as_of_id) FROM stint._depths AS l WHERE l.queue = o.queue)
        FOR UPDATE SKIP LOCKED));

    DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
        SELECT l.job_id FROM stint._follow_ups AS l
        WHERE l.succeeded_at < now - interval '7 days'
          AND NOT EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.id = l.job_id)
        FOR UPDATE SKIP LOCKED));
    -- Of two handlers for a queue, the object keeps that of the worker that started last.
    PERFORM stint._note_guarantees(jsonb_object_agg(h.key, h.value ORDER BY w.started_at))
    FROM stint.workers AS w, jsonb_each(w.handlers) AS h WHERE w.expires_at > now;

    -- The oldest go first, or a floor that was dropped would count again.
    DELETE FROM stint._floors AS f WHERE f.n <= (
        SELECT max(o.n) FROM (SELECT l.n, l.raised_at FROM stint._floors AS l ORDER BY l.n LIMIT batch) AS o
        WHERE o.raised_at < now - interval '10 minutes');
    GET DIAGNOSTICS pruned = ROW_COUNT;
    pruned := pruned + stint._prune_statistics(now, batch);
    pruned := pruned + stint._index_audit(batch, wait => false);
    pruned := pruned + stint._prune_audit(now, greatest(batch - pruned, 0));
    pruned := pruned + stint._prune_blockers(greatest(batch - pruned, 0));

    RETURN pruned + stint._prune_queues(now, batch - pruned);
END
$$;

COMMENT ON FUNCTION stint._prune IS
    'Removes about one batch of the history, keys and audit entries that have outlived their settings, '
    'and returns how many rows. Access: worker.';
