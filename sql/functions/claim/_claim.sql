-- Leases due jobs to a worker. For each lane that the worker asks about, it
--   1. asks stint._allowance how many jobs the queue's limits allow, and stint._tenant_rules about its tenants,
--   2. locks that many with stint._pick, or with stint._pick_fairly if the lane has tenants,
--   3. lets stint._sift drop those that must not start now, and
--   4. writes the lease on the rest, and returns them.
-- It never waits for a row. token is the fence: stint._acknowledge, stint._settle and every other write of the
-- attempt must present it, and match nothing once the lease has passed to another.
--
-- Each request is {queue, guarantee, want, slots, lanes, delegates, run}:
--   guarantee  t (transactional), l (at least once) or m (at most once)
--   want       the most jobs to take
--   slots      how many handlers the worker has reserved for the queue. With none, the jobs are prefetched and
--              count against budget. Jobs of limited queues, and jobs that have crashed, are never prefetched.
--   lanes      the worker's cursor in each lane, as {lane, run_at, id, tenant}
--   delegates  if present, the application acknowledges, so each job comes with its stint._lease_text
--   run        if present, up to so many jobs of one line are leased together, unless the queue has limits
-- Requests are served in order. byte_budget bounds the payloads of all of them together. take_suspect allows one
-- job that has crashed twice or more.
--
-- After the jobs comes one row with id 0. Its details list each lane that was tried, with the cursor {queue, lane,
-- run_at, id, tenant} to resume from, and
--   more     the lane may have further jobs to claim now
--   wait     seconds after which the queue's limits may allow more
--   held     the same for its tenants' rules, which hold back only this lane
--   group    the limit group that the queue shares its limits with
--   joined   as from stint._wait_in_group
--   counted  the end of a job that was leased makes room for another of its tenant
--   careful  the queue has jobs that cannot be prefetched, so the worker must reserve slots for them
--   stray    a job was unparked and not leased, and may be behind the cursors
CREATE OR REPLACE FUNCTION stint._claim(
    claimer bigint, token bigint, lease_seconds double precision, budget integer, byte_budget integer,
    take_suspect boolean, requests jsonb, worker_version integer DEFAULT 2
) RETURNS TABLE (
    id bigint, queue text, payload jsonb, run_at timestamptz, created_at timestamptz, idempotency_key text,
    details jsonb
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := clock_timestamp();
    lease_end timestamptz := now + make_interval(secs => lease_seconds);
    -- With every line in one claim, claims and acknowledgements would take turns, and not overlap.
    most_lines constant integer := 250;
    report jsonb := '[]';
    durable boolean := false;
    request jsonb;
    cursor jsonb;
    settings stint.queues;
    name text;
    guarantee "char";
    want integer;
    slots integer;
    lane integer;
    allowed record;
    rules jsonb;
    rooms jsonb;
    failing text[];
    counted boolean;
    delegated_token bigint;
    picked record;
    sifted record;
    most integer;
    share integer;
    with_untenanted boolean;
    kept_bytes integer;
    shared_lane integer;
    stop_after integer;
    unparked bigint[];
    tids tid[];
    followers record;
    following tid[];
    note jsonb;
    crowded jsonb := '{}';
    held_rooms jsonb;
    held_for double precision;
    lines_read bigint;
BEGIN
    -- A job that was cancelled while it ran, and has since gone back to waiting, must not start again.
    IF EXISTS (SELECT FROM stint._cancellations AS c ORDER BY c.job_id) THEN
        PERFORM stint._apply_cancellations();
    END IF;

    FOR r IN 0 .. jsonb_array_length(requests) - 1 LOOP
        request := requests -> r;
        slots := request -> 'slots';
        want := CASE WHEN slots > 0 THEN (request -> 'want')::integer
                     ELSE least((request -> 'want')::integer, budget) END;
        CONTINUE WHEN want <= 0 OR byte_budget <= 0;
        name := request ->> 'queue';
        guarantee := request ->> 'guarantee';
        delegated_token := CASE WHEN request ? 'delegates' THEN token END;
        SELECT * INTO settings FROM stint.queues AS q WHERE q.name = request ->> 'queue';
        unparked := NULL;
        shared_lane := NULL;
        stop_after := NULL;
        held_rooms := NULL;

        FOR l IN 0 .. jsonb_array_length(request -> 'lanes') - 1 LOOP
            cursor := request -> 'lanes' -> l;
            lane := cursor -> 'lane';
            -- lane >> 1 is the priority. Less urgent lanes wait while a more urgent one has more jobs.
            EXIT WHEN want <= 0 OR byte_budget <= 0 OR lane >> 1 > stop_after;
            note := cursor || jsonb_build_object('queue', name);

            IF settings.limit_group IS NOT NULL THEN
                note := note || jsonb_build_object('group', settings.limit_group);
                -- Its waiting list has just been found full, so asking for thousands of other queues is no use.
                IF crowded ? settings.limit_group AND NOT settings.paused THEN
                    report := report || (note || (crowded -> settings.limit_group));
                    EXIT;
                END IF;
            END IF;
            IF held_rooms IS NOT NULL THEN
                IF lane & 1 = 1 AND stint._only_held(name, cursor, now, held_rooms) THEN
                    report := report || (note || jsonb_build_object(
                        'held', held_for, 'careful', allowed.limits IS NOT NULL));
                    CONTINUE;
                END IF;
            END IF;

            allowed := stint._allowance(settings, want, slots > 0);
            IF allowed.jobs = 0 THEN
                report := report || (note || jsonb_build_object(
                    'wait', allowed.wait, 'careful', allowed.limits IS NOT NULL, 'more', allowed.wait IS NULL,
                    'joined', allowed.joined));
                IF NOT allowed.joined THEN
                    crowded := crowded || jsonb_build_object(
                        settings.limit_group, jsonb_build_object('wait', allowed.wait, 'careful', true));
                END IF;
                EXIT;
            END IF;
            lines_read := pg_stat_get_xact_tuples_returned('stint.jobs_lines'::regclass);
            IF l = 0 THEN
                unparked := stint._unpark(name, least(allowed.jobs, most_lines));
            END IF;

            rules := NULL;
            rooms := NULL;
            failing := NULL;
            IF num_nonnulls(allowed.per_tenant, settings.rate_per_tenant, settings.break_after) > 0
               OR lane & 1 = 1 AND (SELECT true FROM stint.tenants AS t WHERE t.queue = request ->> 'queue' LIMIT 1)
            THEN
                settings.name := name;
                rules := stint._tenant_rules(settings, claimer, allowed.per_tenant, allowed.running);
            END IF;

            -- Odd lanes hold the jobs that have a tenant, and the worker lists them first within a priority. The
            -- jobs with no tenant then get as many places as one tenant, and half of the bytes are kept for them.
            kept_bytes := 0;
            IF lane & 1 = 1 THEN
                with_untenanted := (request -> 'lanes' -> (l + 1) -> 'lane')::integer = lane - 1;
                picked := stint._pick_fairly(name, cursor, now, allowed.jobs, take_suspect, worker_version, unparked,
                                             with_untenanted, rules);
                kept_bytes := CASE WHEN with_untenanted THEN byte_budget / 2 ELSE 0 END;
                share := picked.share;
                shared_lane := lane - 1;
            ELSE
                most := least(allowed.jobs, CASE WHEN lane = shared_lane THEN share END);
                CONTINUE WHEN most = 0;
                IF rules IS NOT NULL THEN
                    rooms := stint._rooms(name, '{""}', rules, now);
                    most := least(most, (rooms -> '' -> 'room')::integer);
                END IF;
                picked := stint._pick(name, cursor, now, most, take_suspect, worker_version, unparked);
            END IF;
            tids := picked.tids;
            note := note || picked.resume
                || jsonb_build_object('more', picked.more OR (cardinality(unparked) = most_lines) IS TRUE,
                                      'careful', allowed.limits IS NOT NULL);

            IF picked.plain AND picked.bytes <= byte_budget - kept_bytes THEN
                byte_budget := byte_budget - picked.bytes;
            ELSIF cardinality(tids) > 0 THEN
                sifted := stint._sift(name, tids, now, slots, take_suspect, byte_budget - kept_bytes);
                tids := sifted.kept;
                byte_budget := greatest(byte_budget - sifted.bytes, kept_bytes);
                take_suspect := take_suspect AND NOT sifted.suspect;
                IF sifted.crashed THEN
                    note := note || '{"careful": true}';
                END IF;
                IF sifted.left_behind THEN
                    note := note || (cursor - 'tenant')
                        || jsonb_strip_nulls(jsonb_build_object('more', true, 'tenant', sifted.last_tenant));
                ELSIF sifted.parked IS NOT NULL THEN
                    note := note || '{"more": true}';
                END IF;
            END IF;
            IF (note -> 'more')::boolean THEN
                stop_after := lane >> 1;
            ELSIF picked.wait IS NOT NULL OR rooms -> '' ? 'wait' THEN
                held_for := least(picked.wait, (rooms -> '' -> 'wait')::double precision, 1);
                held_rooms := coalesce(picked.rooms, held_rooms);
                note := note || jsonb_build_object('held', held_for);
            END IF;
            IF rules ? 'locked' AND cardinality(tids) > 0 THEN
                SELECT s.* INTO counted, failing
                FROM stint._spend_tenants(name, tids, coalesce(rooms, picked.rooms), now) AS s;
                note := note || jsonb_build_object('counted', counted);
            END IF;
            report := report || note;
            CONTINUE WHEN coalesce(cardinality(tids), 0) = 0;

            IF allowed.limits IS NOT NULL THEN
                PERFORM stint._spend(allowed.limits, tids);
            END IF;
            IF pg_stat_get_xact_tuples_returned('stint.jobs_lines'::regclass) > lines_read + 40 + 20 * cardinality(tids)
            THEN
                PERFORM stint._raise_floors(name, tids, now);
            END IF;
            following := NULL;
            IF request ? 'run' AND allowed.limits IS NULL AND rules IS NULL THEN
                followers := stint._followers(tids, now, (request -> 'run')::integer, want - cardinality(tids),
                                              byte_budget - kept_bytes);
                following := followers.tids;
                byte_budget := byte_budget - followers.bytes;
                tids := tids || following;
            END IF;
            -- The lease.
            RETURN QUERY
            UPDATE stint.jobs AS j
            SET leased_until = lease_end, _lease_token = token, worker_id = claimer,
                -- A job with an ordering key stays at the head of its line from now on, also between retries.
                _guarantee = guarantee, _parked = false,
                _head = j.ordering_key IS NOT NULL AND (j.ctid = ANY (following)) IS NOT TRUE,
                _open_debounce = stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id),
                -- The mark has its success reach stint._close_breakers.
                _extras = CASE WHEN coalesce(j.tenant, '') = ANY (failing)
                               THEN coalesce(j._extras, '{}') || '{"breaker": true}' ELSE j._extras END,
                -- A transactional attempt's checkpoint tells of work that was rolled back.
                checkpoint = CASE WHEN guarantee <> 't' AND j._guarantee IS DISTINCT FROM 't' THEN j.checkpoint END
            WHERE j.ctid = ANY (tids)
            RETURNING j.id, j.queue, j.payload, j.run_at, j.created_at, j.idempotency_key,
                      stint._worker_details(j, delegated_token);

            durable := durable OR guarantee <> 't';
            want := want - cardinality(tids);
            IF slots = 0 THEN
                budget := budget - cardinality(tids);
            END IF;
        END LOOP;

        IF cardinality(unparked) > 0 THEN
            UPDATE stint.jobs AS j SET _parked = false WHERE j.id = ANY (unparked) AND j._lease_token IS NULL;
            IF FOUND THEN
                report := report || jsonb_build_object('queue', name, 'stray', true);
            END IF;
        END IF;
    END LOOP;

    PERFORM stint._lease_durability(durable);
    RETURN QUERY SELECT 0::bigint, '', 'null'::jsonb, now, now, NULL, report;
END
$$;

COMMENT ON FUNCTION stint._claim IS 'Leases due jobs to a worker, lane by lane. Access: worker.';
