-- Step 1 of stint._claim. A limited queue, or a group of them, has one row in stint._limits, with a token bucket
-- for its rate and the ids of the jobs leased under max_running. limits names that row for stint._spend, and is
-- null for a queue with no limits. running maps each tenant to its leased jobs, which per_tenant limits.
-- joined is from stint._wait_in_group.
CREATE OR REPLACE FUNCTION stint._allowance(
    settings stint.queues, want integer, has_slots boolean,
    OUT jobs integer, OUT wait double precision, OUT limits text, OUT per_tenant integer, OUT running jsonb,
    OUT joined boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    members text[];
    now timestamptz;
    state stint._limits;
    changed boolean;
    places integer;
    in_group record;
BEGIN
    jobs := want;
    IF settings.paused THEN
        jobs := 0;
        wait := 60;
        RETURN;
    ELSIF settings.limit_group IS NOT NULL THEN
        settings := stint._shared_limits(settings);
    END IF;
    IF num_nonnulls(settings.max_running, settings.max_running_per_tenant, settings.rate) = 0 THEN
        RETURN;
    END IF;

    limits := stint._limits_name(settings.name, settings.limit_group);
    -- Jobs of a limited queue are never prefetched: they would use up the limit without running.
    IF NOT has_slots THEN
        jobs := 0;
        RETURN;
    END IF;
    -- If another claim has the row, it will be done in a moment.
    SELECT * INTO state FROM stint._limits AS l WHERE l.name = limits FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        jobs := 0;
        wait := 0.005;
        RETURN;
    END IF;
    now := clock_timestamp();
    -- stint.configure_queue does not touch this row, since its transaction may stay open. It leaves a note instead,
    -- and a null job_ids forces a recount below.
    DELETE FROM stint._limit_changes AS c WHERE c.name = limits;
    changed := FOUND;
    IF changed THEN
        state.waiting := ARRAY(SELECT w FROM unnest(state.waiting) AS w WHERE settings.limit_group = (
            SELECT q.limit_group FROM stint.queues AS q WHERE q.name = w));
        state.job_ids := NULL;
    END IF;
    -- Times in the future mean that the clock was set back. Waiting for them would stall the queue.
    IF state.refilled_at > now OR state.recount_at > now + interval '1 second' THEN
        state.job_ids := NULL;
        state.refilled_at := least(state.refilled_at, now);
    END IF;

    IF coalesce(settings.max_running, settings.max_running_per_tenant) IS NULL THEN
        state.job_ids := NULL;
        state.recount_at := NULL;
    ELSE
        -- A new limit counts the leases taken before it, and again a moment later for
        -- claims that were under way. From then on each claim adds its own.
        IF state.job_ids IS NULL OR state.recount_at <= now THEN
            state.recount_at := CASE WHEN state.job_ids IS NULL THEN now + interval '1 second' END;
            members := settings.name || ARRAY(SELECT q.name FROM stint.queues AS q
                                              WHERE q.limit_group = settings.limit_group);
            state.job_ids := ARRAY(SELECT j.id FROM stint.jobs AS j
                                   WHERE j.queue = ANY (members) AND NOT j._parked AND j._lease_token IS NOT NULL);
        END IF;
        -- Nothing gives a slot back: a job that no longer has a lease just stops counting.
        WITH leased AS MATERIALIZED (
            SELECT j.id, coalesce(j.tenant, '') AS tenant FROM stint.jobs AS j
            WHERE j.id = ANY (state.job_ids) AND j._lease_token IS NOT NULL
        )
        SELECT ARRAY(SELECT l.id FROM leased AS l),
               (SELECT jsonb_object_agg(t.tenant, t.n)
                FROM (SELECT l.tenant, count(*) AS n FROM leased AS l GROUP BY 1) AS t)
        INTO state.job_ids, running;
        per_tenant := settings.max_running_per_tenant;
        jobs := greatest(least(jobs, settings.max_running - cardinality(state.job_ids)), 0);
        wait := 0.1;
    END IF;

    IF settings.rate IS NULL THEN
        state.tokens := NULL;
    ELSE
        settings.burst := coalesce(settings.burst, ceil(settings.rate / 10));
        state.tokens := least(settings.burst,
                              state.tokens + settings.rate * date_part('epoch', now - state.refilled_at));
        IF state.tokens < 1 THEN
            -- At a high rate, a claim for each token would keep the database busy.
            wait := (greatest(least(settings.rate / 100, settings.burst / 4), 1) - state.tokens) / settings.rate;
        END IF;
        jobs := least(jobs, floor(state.tokens));
    END IF;

    places := least(settings.max_running - cardinality(state.job_ids), floor(state.tokens));
    IF settings.limit_group IS NOT NULL AND places IS NOT NULL THEN
        -- A queue that waits for a token knows when it comes. One that waits for a slot must be told.
        in_group := stint._wait_in_group(state, settings.name, places, now, settings.max_running IS NOT NULL);
        jobs := least(jobs, in_group.jobs);
        joined := in_group.joined;
        wait := coalesce(wait, least(1 / settings.rate, 0.1));
    END IF;

    IF jobs > 0 THEN
        UPDATE stint._limits AS l
        SET job_ids = state.job_ids, recount_at = state.recount_at, tokens = state.tokens, refilled_at = now
        WHERE l.name = limits;
    ELSE
        UPDATE stint._limits AS l
        SET job_ids = state.job_ids, recount_at = state.recount_at, refilled_at = state.refilled_at
        WHERE l.name = limits
          AND (changed OR (l.recount_at, l.refilled_at) IS DISTINCT FROM (state.recount_at, state.refilled_at));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._allowance IS
    'How many jobs of a queue may start now, and if none, how many seconds to wait. '
    'It locks the limits it names until the claim commits.';
