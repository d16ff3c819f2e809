-- Under a limit, places free up and fill again all the time. So a running limit is given as the
-- reason when more jobs wait than it has places for, and not only in an instant when it has none.
CREATE OR REPLACE FUNCTION stint._limits_reached(queue text, claimable bigint, running bigint, now timestamptz)
RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    settings stint.queues;
    state stint._limits;
    slots_full boolean;
    lanes smallint[];
    reasons text[] := '{}';
BEGIN
    SELECT bool_and((w.running -> queue)::integer >= nullif((w.handlers -> queue ->> 'concurrency')::integer, 0) IS TRUE
                    OR (SELECT coalesce(sum(r.value::integer), 0) FROM jsonb_each(w.running) AS r) >= w.concurrency)
    INTO slots_full FROM stint.workers AS w WHERE w.expires_at > now AND w.handlers ? queue;
    IF slots_full THEN
        reasons := '{slots_full}';
    END IF;

    -- A tenant's latest claim took its last token, or its last place.
    IF EXISTS (SELECT FROM stint._tenant_states AS s
               LEFT JOIN stint.tenants AS t ON t.queue = s.queue AND t.name = s.tenant
               WHERE s.queue = queue AND (s.tokens < 1 AND s.idle_at > now OR s.version = t._version
                   AND t.max_running <= (SELECT count(j._lease_token) FROM stint.jobs AS j
                                         WHERE j.id = ANY (s.job_ids))))
    THEN
        reasons := reasons || '{tenant_limit}';
    END IF;

    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = queue;
    IF settings.limit_group IS NOT NULL THEN
        settings := stint._shared_limits(settings);
    END IF;
    IF num_nonnulls(settings.max_running, settings.max_running_per_tenant, settings.rate) = 0 THEN
        RETURN reasons;
    END IF;
    SELECT * INTO state FROM stint._limits AS l WHERE l.name = stint._limits_name(queue, settings.limit_group);

    IF running >= settings.max_running OR NOT slots_full AND running + claimable > settings.max_running THEN
        reasons := reasons || '{max_running}';
    END IF;
    IF settings.max_running_per_tenant IS NOT NULL AND NOT slots_full THEN
        lanes := stint._lanes(queue);
        PERFORM FROM (
            (SELECT j.id, j.tenant FROM stint.jobs AS j
             WHERE j.queue = queue AND j._lane = ANY (lanes) AND j.run_at <= now AND NOT j._parked
             ORDER BY j._lane, j.run_at LIMIT 1000)
            UNION
            SELECT j.id, j.tenant FROM stint.jobs AS j
            WHERE j.id = ANY (state.job_ids) AND j._lease_token IS NOT NULL) AS due
        GROUP BY due.tenant HAVING count(*) > settings.max_running_per_tenant;
        IF FOUND THEN
            reasons := reasons || '{max_running_per_tenant}';
        END IF;
    END IF;
    -- The latest claim took the last token, and was not long ago.
    IF state.tokens < 1 AND date_part('epoch', now - state.refilled_at) < 1 / settings.rate + 2 THEN
        reasons := reasons || '{rate}';
    END IF;
    RETURN reasons;
END
$$;

COMMENT ON FUNCTION stint._limits_reached IS
    'Which limits keep a queue''s workers from starting its ready jobs. running counts its whole limit group. '
    'Access: reader.';
