CREATE OR REPLACE FUNCTION stint.configure_tenant(queue text, tenant text, settings jsonb, note text DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    of_queue constant text COLLATE "C" := queue;
    of_tenant constant text COLLATE "C" := tenant;
    before stint.tenants;
    after stint.tenants;
    closed boolean := false;
BEGIN
    IF (octet_length(queue) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('queue');
    ELSIF (octet_length(tenant) BETWEEN 1 AND 512) IS NOT TRUE THEN
        RAISE EXCEPTION 'a tenant''s name must be 1 to 512 bytes' USING ERRCODE = 'ST400',
            HINT = 'To limit every tenant, give the queue max_running_per_tenant or rate_per_tenant.';
    END IF;
    settings := stint._read_settings('stint.tenants', of_queue COLLATE "default", settings);

    -- To resume a tenant is also to close its breaker.
    IF settings -> 'paused' = 'false' THEN
        DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._failures AS l
            WHERE l.queue = of_queue AND l.tenant = of_tenant FOR UPDATE SKIP LOCKED));
        closed := FOUND;
    END IF;

    -- A worker that starts repeats its file's settings, and must not wait for an open transaction to do so.
    SELECT * INTO before FROM stint.tenants AS t WHERE t.queue = of_queue AND t.name = of_tenant;
    before.paused := before.paused IS TRUE;
    IF jsonb_populate_record(before, settings) IS NOT DISTINCT FROM before AND NOT closed THEN
        RETURN;
    END IF;

    INSERT INTO stint.tenants AS t (queue, name) VALUES (of_queue, of_tenant)
    ON CONFLICT ON CONSTRAINT tenants_pkey DO UPDATE SET paused = t.paused RETURNING * INTO before;
    after := jsonb_populate_record(before, settings);
    IF after.paused OR num_nonnulls(after.max_running, after.rate, after.burst) > 0 THEN
        UPDATE stint.tenants AS t
        SET paused = after.paused, max_running = after.max_running, rate = after.rate, burst = after.burst,
            _version = CASE WHEN after.max_running = before.max_running THEN t._version
                            ELSE hashtextextended(gen_random_uuid()::text, 0) END
        WHERE t.queue = of_queue AND t.name = of_tenant;
    ELSE
        DELETE FROM stint.tenants AS t WHERE t.queue = of_queue AND t.name = of_tenant;
    END IF;

    INSERT INTO stint.audit_log (action, queue, note, details)
    SELECT 'configure_tenant', of_queue, note, jsonb_build_object('tenant', of_tenant,
        'before', jsonb_object_agg(k, to_jsonb(before) -> k), 'after', jsonb_object_agg(k, to_jsonb(after) -> k))
    FROM jsonb_object_keys(settings) AS k;
    IF current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', '');
    END IF;
END
$$;

COMMENT ON FUNCTION stint.configure_tenant IS
    'Changes paused, max_running, rate or burst for one tenant of a queue; null resets one. '
    'Setting paused to false also closes its breaker. Access: operator, worker.';
