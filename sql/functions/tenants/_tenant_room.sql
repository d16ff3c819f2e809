-- The answer has room, unless nothing limits the tenant, and wait: the seconds after which there may be more. For
-- stint._spend_tenants it also has the tenant's tokens and rate, its job_ids and their version, failing if it has
-- failures, and try_at if its breaker is open.
CREATE OR REPLACE FUNCTION stint._tenant_room(queue text, tenant text, rules jsonb, now timestamptz) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    own stint.tenants;
    state stint._tenant_states;
    failures timestamptz[];
    opened_at timestamptz;
    try_at timestamptz;
    room integer;
    wait double precision;
BEGIN
    SELECT * INTO own FROM stint.tenants AS t WHERE t.queue = queue AND t.name = tenant;
    SELECT * INTO state FROM stint._tenant_states AS s WHERE s.queue = queue AND s.tenant = tenant;
    own.rate := coalesce(own.rate, (rules -> 'rate')::double precision);
    IF rules ? 'break_after' THEN
        failures := ARRAY(SELECT f.at FROM stint._failures AS f
                          WHERE f.queue = queue AND f.tenant = tenant ORDER BY f.id);
        opened_at := failures[(rules -> 'break_after')::integer];
    END IF;
    IF num_nonnulls(own.max_running, own.rate, opened_at) > 0 AND NOT rules @> '{"locked": true}' THEN
        RETURN '{"room": 0, "wait": 0.005}';
    END IF;

    IF own.max_running IS NOT NULL THEN
        -- A new limit counts the leases that were taken before it. From then on each claim adds its own.
        state.job_ids := CASE WHEN state.version = own._version
            THEN ARRAY(SELECT j.id FROM stint.jobs AS j WHERE j.id = ANY (state.job_ids) AND j._lease_token IS NOT NULL)
            ELSE ARRAY(SELECT j.id FROM stint.jobs AS j
                       WHERE j.queue = queue AND j.tenant = tenant AND NOT j._parked AND j._lease_token IS NOT NULL
                         AND j.priority = ANY (ARRAY(SELECT l >> 1 FROM unnest(stint._lanes(queue)) AS l))) END;
        room := own.max_running - cardinality(state.job_ids);
    ELSE
        state.job_ids := NULL;
        room := (rules -> 'max_running')::integer - coalesce((rules -> 'running' -> tenant)::integer, 0);
    END IF;
    wait := CASE WHEN room IS NOT NULL THEN 0.1 END;

    IF own.rate IS NULL THEN
        state.tokens := NULL;
    ELSE
        own.burst := coalesce(own.burst, ceil(own.rate / 10));
        -- refilled_at is in the future if the clock was set back.
        state.tokens := CASE WHEN state.refilled_at > now + interval '1 second' THEN own.burst ELSE least(
            own.burst, state.tokens + own.rate * greatest(date_part('epoch', now - state.refilled_at), 0)) END;
        room := least(room, floor(state.tokens));
        wait := least(wait, greatest((floor(state.tokens) + 1 - state.tokens) / own.rate, 0.005));
    END IF;

    IF opened_at IS NOT NULL THEN
        -- Each wait is half as long as the breaker has been open, from a second to a minute.
        try_at := greatest(opened_at, state.tried_at);
        try_at := try_at + least(greatest((try_at - opened_at) / 2, interval '1 second'), interval '1 minute');
        room := least(room, (state.trial_id IS NULL AND (rules -> 'trials')::integer > 0
                             AND try_at NOT BETWEEN now AND now + interval '61 seconds')::integer);
        wait := greatest(date_part('epoch', try_at - now), 0.1);
    END IF;

    RETURN jsonb_strip_nulls(jsonb_build_object(
        'room', CASE WHEN room < 0 THEN 0 ELSE room END, 'wait', wait, 'tokens', state.tokens, 'rate', own.rate,
        'burst', own.burst, 'job_ids', state.job_ids,
        'version', CASE WHEN state.job_ids IS NOT NULL THEN own._version END,
        'failing', nullif(failures <> '{}', false), 'try_at', try_at));
END
$$;

COMMENT ON FUNCTION stint._tenant_room IS 'How many jobs may start now of a tenant that has limits or failures.';
