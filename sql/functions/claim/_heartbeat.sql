-- A worker calls this several times in each lease. ids and tokens are the leases it holds; ids must be ascending
-- and distinct, as for stint._acknowledge_many. lost are the jobs that are no longer the worker's, and skipped
-- those that still are but could not be renewed because their rows were locked.
--
-- Waiting for a lock, such as a migration's, must not cost a live worker its leases. While it waits, this holds an
-- advisory lock on the negative of the worker's id, which makes stint._rescue spare the worker. It also sends
-- notices, which tell the worker that its connection is alive. Afterwards _spared_until gives the worker the length
-- of a lease to renew the rest.
CREATE OR REPLACE FUNCTION stint._heartbeat(
    claimer bigint, lease_seconds double precision, connected boolean, now_running jsonb, ids bigint[], tokens bigint[],
    OUT registered boolean, OUT lost bigint[], OUT skipped bigint[], OUT cancelled bigint[]
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET lock_timeout = '500ms'
AS $$
DECLARE
    now timestamptz;
    until timestamptz;
    renewed bigint[];
    stalled boolean := false;
BEGIN
    PERFORM set_config('lock_timeout', least(ceil(lease_seconds * 1000 / 16), 500)::text, true);
    LOOP
        now := clock_timestamp();
        until := now + make_interval(secs => lease_seconds);
        BEGIN
            UPDATE stint.workers AS w
            SET seen_at = now, expires_at = until, running = now_running, _connected = connected, _rescue_at = NULL,
                _server_started_at = pg_postmaster_start_time(),
                _restart_seen_at = CASE WHEN w._server_started_at = pg_postmaster_start_time()
                                        THEN w._restart_seen_at ELSE now END
            WHERE w.id = claimer;
            registered := FOUND;

            cancelled := ARRAY(
                SELECT j.id FROM stint.jobs AS j
                WHERE j.id = ANY (ARRAY(SELECT c.job_id FROM stint._cancellations AS c ORDER BY c.job_id))
                  AND j.worker_id = claimer);

            WITH done AS (
                UPDATE stint.jobs AS j SET leased_until = until
                WHERE j.id = ANY (ARRAY(
                    SELECT l.id FROM stint.jobs AS l
                    WHERE l.id = ANY (ids) AND l._lease_token = tokens[width_bucket(l.id, ids)] FOR UPDATE SKIP LOCKED))
                RETURNING j.id
            )
            SELECT ARRAY(SELECT d.id FROM done AS d) INTO renewed;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF NOT stalled THEN
                stalled := pg_try_advisory_xact_lock_shared(-claimer);
            END IF;
            RAISE INFO 'the renewal of leases waits for a lock' USING ERRCODE = 'ST102';
        END;
    END LOOP;

    -- A job that was not renewed but still has its token was only locked, most likely by its own acknowledgement or
    -- checkpoint.
    skipped := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(renewed));
    lost := skipped;
    skipped := ARRAY(SELECT j.id FROM stint.jobs AS j
                     WHERE j.id = ANY (skipped) AND j._lease_token = tokens[width_bucket(j.id, ids)]);
    -- One that its application has acknowledged is not lost, and its handler may finish in peace.
    lost := ARRAY(SELECT unnest(lost) EXCEPT SELECT unnest(skipped) EXCEPT SELECT f.id FROM stint.finished_jobs AS f
                  WHERE f.id = ANY (lost) AND f._lease_token = tokens[width_bucket(f.id, ids)]
                    AND f.started_at IS NOT NULL);
    IF stalled OR cardinality(skipped) > 0 THEN
        UPDATE stint.workers AS w SET _spared_until = until WHERE w.id = claimer;
    END IF;

    -- A renewal that a crash undoes harms nobody, and waiting for a standby could cost the lease.
    PERFORM set_config('synchronous_commit', 'off', true);
END
$$;

COMMENT ON FUNCTION stint._heartbeat IS
    'Shows that a worker lives, renews the leases it lists, and tells it which it has lost and which jobs to cancel. '
    'Access: worker.';
