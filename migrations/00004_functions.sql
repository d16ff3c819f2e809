-- Code generated from sql/functions and sql/views by "make generate". DO NOT EDIT.

-- +goose Up

-- sql/functions/_bury.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._bury(j stint.jobs, why text, by_worker text, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    error text := coalesce(j.errors -> -1 ->> 'error', '');
    correlation text := coalesce(j.correlation_id, j.id::text);
    settings stint.queues;
    holds boolean;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = j.queue;
    holds := j.ordering_key IS NOT NULL AND coalesce(settings.hold_on_dead, false);

    INSERT INTO stint.dead_letters (
            id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate, result, died_at, run_at,
            created_at, worker, producer, priority, max_attempts, idempotency_key, correlation_id, metadata, ordering_key,
            tenant, debounce_key, checkpoint, holds_line, _lease_token, _guarantee, _follow_up, _cause, _extras)
    VALUES (j.id, j.queue, j.payload, why, error, coalesce(j.errors, '[]'), j.attempts, j.crashes, j.possible_duplicate,
            job_result, clock_timestamp(), j.run_at, j.created_at, by_worker, j.producer, j.priority, j.max_attempts,
            j.idempotency_key, correlation, j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.checkpoint, holds,
            j._lease_token, j._guarantee, j._follow_up, stint._cause(error), j._extras);

    IF j.ordering_key IS NOT NULL AND NOT holds THEN
        INSERT INTO stint._turns (queue, ordering_key) VALUES (j.queue, j.ordering_key);
    END IF;
    IF settings.on_dead IS NOT NULL AND NOT j._follow_up THEN
        PERFORM stint._insert_job(
            settings.on_dead, jsonb_build_object('job_id', j.id, 'queue', j.queue, 'reason', why, 'last_error', error),
            correlation, follow_up => true);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._bury IS 'Makes a dead letter of a job that the caller has deleted.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._claim;

-- sql/functions/_claim.sql
-- +goose StatementBegin
-- Each request is {queue, guarantee, want, slots, lanes}, and each of its lanes
-- {lane, run_at, id, tenant}: the worker's cursor there. Requests are served in order until
-- the budget is spent. slots is how many handlers the worker has kept free for the queue;
-- without any the jobs are prefetched, which limited queues and crashed jobs never are.
--
-- After the jobs comes one row with id 0, whose details list each lane that was tried:
-- {queue, lane, run_at, id, tenant} to resume from, and
--   more    the lane may have further jobs to claim now
--   wait    seconds after which a limit may allow more
--   careful the queue has jobs that need slots kept for them
--   stray   a job was unparked behind the cursors
--
-- A claim never waits for a lock.
CREATE OR REPLACE FUNCTION stint._claim(
    claimer bigint, token bigint, lease_seconds double precision, budget integer, byte_budget integer,
    take_suspect boolean, requests jsonb, worker_version integer DEFAULT 2
) RETURNS TABLE (
    id bigint, queue text, payload jsonb, run_at timestamptz, created_at timestamptz, idempotency_key text, details jsonb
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
    picked record;
    sifted record;
    most integer;
    share integer;
    shared_lane integer;
    stop_after integer;
    unparked bigint[];
    tids tid[];
    note jsonb;
BEGIN
    IF EXISTS (SELECT FROM stint._cancellations AS c ORDER BY c.job_id) THEN
        PERFORM stint._apply_cancellations();
    END IF;

    FOR r IN 0 .. jsonb_array_length(requests) - 1 LOOP
        request := requests -> r;
        slots := request -> 'slots';
        want := CASE WHEN slots > 0 THEN (request -> 'want')::integer ELSE least((request -> 'want')::integer, budget) END;
        CONTINUE WHEN want <= 0 OR byte_budget <= 0;
        name := request ->> 'queue';
        guarantee := request ->> 'guarantee';
        SELECT * INTO settings FROM stint.queues AS q WHERE q.name = request ->> 'queue';
        unparked := NULL;
        shared_lane := NULL;
        stop_after := NULL;

        FOR l IN 0 .. jsonb_array_length(request -> 'lanes') - 1 LOOP
            cursor := request -> 'lanes' -> l;
            lane := cursor -> 'lane';
            EXIT WHEN want <= 0 OR byte_budget <= 0 OR lane >> 1 > stop_after;
            note := cursor || jsonb_build_object('queue', name);

            allowed := stint._allowance(settings, want, slots > 0);
            IF allowed.jobs = 0 THEN
                report := report || (note || jsonb_build_object('wait', allowed.wait, 'careful', allowed.limits IS NOT NULL, 'more', allowed.wait IS NULL));
                EXIT;
            END IF;
            IF l = 0 THEN
                unparked := stint._unpark(name, allowed.jobs);
            END IF;

            -- The worker lists a priority's tenant lane first. Jobs with no tenant then get one tenant's share.
            IF lane & 1 = 1 THEN
                picked := stint._pick_fairly(name, cursor, now, allowed.jobs, take_suspect, worker_version, unparked,
                                             (request -> 'lanes' -> (l + 1) -> 'lane')::integer = lane - 1,
                                             allowed.per_tenant, allowed.running);
                share := picked.share;
                shared_lane := lane - 1;
            ELSE
                most := least(allowed.jobs, CASE WHEN lane = shared_lane THEN share END);
                CONTINUE WHEN most = 0;
                most := greatest(least(most, allowed.per_tenant - coalesce((allowed.running -> '')::integer, 0)), 0);
                picked := stint._pick(name, cursor, now, most, take_suspect, worker_version, unparked);
            END IF;
            tids := picked.tids;
            note := note || picked.resume || jsonb_build_object('more', picked.more, 'careful', allowed.limits IS NOT NULL);

            IF picked.plain AND picked.bytes <= byte_budget THEN
                byte_budget := byte_budget - picked.bytes;
            ELSIF cardinality(tids) > 0 THEN
                sifted := stint._sift(name, tids, now, slots, take_suspect, byte_budget);
                tids := sifted.kept;
                byte_budget := byte_budget - sifted.bytes;
                take_suspect := take_suspect AND NOT sifted.suspect;
                IF sifted.crashed THEN
                    note := note || '{"careful": true}';
                END IF;
                IF sifted.left_behind THEN
                    note := note || (cursor - 'tenant') || '{"more": true}';
                ELSIF sifted.parked IS NOT NULL THEN
                    note := note || '{"more": true}';
                END IF;
            END IF;
            IF (note -> 'more')::boolean THEN
                stop_after := lane >> 1;
            ELSIF allowed.per_tenant IS NOT NULL THEN
                note := note || '{"wait": 0.1}';
            END IF;
            report := report || note;
            CONTINUE WHEN coalesce(cardinality(tids), 0) = 0;

            IF allowed.limits IS NOT NULL THEN
                PERFORM stint._spend(allowed.limits, tids);
            END IF;
            RETURN QUERY
            UPDATE stint.jobs AS j
            SET leased_until = lease_end, _lease_token = token, worker_id = claimer,
                _guarantee = guarantee, _head = j.ordering_key IS NOT NULL, _open_debounce = NULL,
                -- A transactional attempt's checkpoint tells of work that was rolled back.
                checkpoint = CASE WHEN guarantee <> 't' AND j._guarantee IS DISTINCT FROM 't' THEN j.checkpoint END
            WHERE j.ctid = ANY (tids)
            RETURNING j.id, j.queue, j.payload, j.run_at, j.created_at, j.idempotency_key,
                CASE WHEN j._lane <> 0 OR j.possible_duplicate
                       OR num_nonnulls(j.errors, j.max_attempts, j.correlation_id, j.metadata, j.ordering_key, j.debounce_key,
                                       j.checkpoint, j._extras) > 0
                THEN CASE WHEN j._lane = 1 AND NOT j.possible_duplicate AND j.attempts + j.crashes = 0
                           AND num_nonnulls(j.max_attempts, j.correlation_id, j.metadata, j.ordering_key, j.debounce_key,
                                            j.checkpoint, j._extras) = 0
                THEN jsonb_build_object('tenant', j.tenant)
                ELSE jsonb_build_object(
                    'attempts', j.attempts, 'crashes', j.crashes, 'priority', j.priority, 'possible_duplicate', j.possible_duplicate,
                    'max_attempts', j.max_attempts, 'correlation_id', j.correlation_id, 'metadata', j.metadata,
                    'ordering_key', j.ordering_key, 'tenant', j.tenant, 'debounce_key', j.debounce_key, 'checkpoint', j.checkpoint,
                    'outbound_key', CASE WHEN j._extras IS NOT NULL THEN stint._outbound_key(j) END)
                END END;
            durable := durable OR guarantee <> 't';
            want := want - cardinality(tids);
            IF slots = 0 THEN
                budget := budget - cardinality(tids);
            END IF;
        END LOOP;

        IF cardinality(unparked) > 0 THEN
            IF EXISTS (SELECT FROM stint.jobs AS j WHERE j.id = ANY (unparked) AND j._lease_token IS NULL) THEN
                report := report || jsonb_build_object('queue', name, 'stray', true);
            END IF;
        END IF;
    END LOOP;

    PERFORM stint._lease_durability(durable);
    RETURN QUERY SELECT 0::bigint, '', 'null'::jsonb, now, now, NULL, report;
END
$$;

COMMENT ON FUNCTION stint._claim IS 'Leases due jobs to a worker, lane by lane. Access: worker.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._claim_plain;

-- sql/functions/_claim_plain.sql
-- +goose StatementBegin
-- A job that wakes an idle worker finds every cache cold, and then the many small steps of
-- stint._claim take longer than the lease itself. This is the usual case in one statement.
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
        SELECT j.ctid, j._bytes, j.crashes = 0 AND NOT j.possible_duplicate
               AND num_nonnulls(j.errors, j.max_attempts, j.correlation_id, j.metadata, j.ordering_key, j.debounce_key,
                                j.checkpoint, j._extras) = 0
               AND stint._claimable(j, false, worker_version) AS plain
        FROM stint.jobs AS j
        WHERE j.queue = of_queue AND j._lane = 0 AND (j.run_at, j.id) >= (from_run_at, from_id) AND j.run_at <= now
          AND NOT j._parked AND j._lease_token IS NULL
          AND NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = of_queue
                          AND (q.paused OR num_nonnulls(q.limit_group, q.max_running, q.max_running_per_tenant, q.rate) > 0))
          AND (SELECT true FROM stint._cancellations AS c ORDER BY c.job_id LIMIT 1) IS NULL
        ORDER BY j.run_at, j.id LIMIT want
        FOR UPDATE OF j SKIP LOCKED
    )
    UPDATE stint.jobs AS j
    SET leased_until = now + make_interval(secs => lease_seconds), _lease_token = token, worker_id = claimer, _guarantee = guarantee
    WHERE j.ctid = ANY ((SELECT array_agg(l.ctid) FROM locked AS l HAVING bool_and(l.plain) AND sum(l._bytes) <= byte_budget)::tid[])
    RETURNING j.id, j.payload, j.run_at, j.created_at, j.idempotency_key;
END
$$;

COMMENT ON FUNCTION stint._claim_plain IS 'Leases the next due jobs of a queue''s lane 0, if the queue has no limits and they have no option but a key. Otherwise it leases none, and leaves them to stint._claim. Access: worker.';
-- +goose StatementEnd

-- sql/functions/_claimable.sql
-- +goose StatementBegin
-- A worker says which schema version it was built for. Up to version 2 a worker derived the
-- outbound key itself, from the idempotency key if there was one, and would send the wrong one.
--
-- Plain SQL with no settings of its own, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._claimable(j stint.jobs, take_suspect boolean, worker_version integer) RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (j.crashes < 2 OR take_suspect)
       AND (worker_version > 2 OR j._extras -> 'outbound_key' IS NULL
                              AND (j.idempotency_key IS NULL OR j._extras -> 'outbound_by_key' IS NOT NULL))
$$;

COMMENT ON FUNCTION stint._claimable IS 'Whether a claim may take a job that is due.';
-- +goose StatementEnd

-- sql/functions/_debounce_slot.sql
-- +goose StatementBegin
-- A key's open slot belongs to the one job that a debounce may still replace. Once a job is past
-- that it has a slot of its own, just after the open one in the index, where stint._rivals finds it.
-- The parts are joined by the control character "unit separator", which is escaped within them.
--
-- Plain SQL with no settings of its own, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._debounce_slot(key text, topic text, closed_id bigint DEFAULT NULL) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT replace(key, E'\x1f', E'\x1fu')
        || coalesce(E'\x1ft' || replace(topic, E'\x1f', E'\x1fu'), '')
        || coalesce(E'\x1fs' || closed_id::text, '')
$$;

COMMENT ON FUNCTION stint._debounce_slot IS 'The value of _open_debounce for a debounce key; null for a job with none.';
-- +goose StatementEnd

-- sql/functions/_job_of.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._job_of(d stint.dead_letters) RETURNS stint.jobs
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT d.id, d.run_at, d.created_at, d.attempts, d.crashes, d.priority, d.possible_duplicate, d._lease_token,
           d.queue, d.payload, d.producer, d.max_attempts, d.idempotency_key, nullif(d.correlation_id, d.id::text),
           d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.errors, d.checkpoint, d._extras
    INTO j.id, j.run_at, j.created_at, j.attempts, j.crashes, j.priority, j.possible_duplicate, j._lease_token,
         j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id,
         j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j._extras;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._job_of IS 'The job that a dead letter was, for stint._finish.';
-- +goose StatementEnd

-- sql/functions/_outbound_key.sql
-- +goose StatementBegin
-- Outside services remember these keys, so no derivation may ever change. The worker derives the
-- last itself, for a job that has no extras.
CREATE OR REPLACE FUNCTION stint._outbound_key(j stint.jobs) RETURNS uuid
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    name bytea := convert_to(j.queue, 'UTF8') || decode('00', 'hex');
    hash bytea;
BEGIN
    IF j._extras ? 'outbound_key' THEN
        RETURN j._extras ->> 'outbound_key';
    ELSIF j._extras ? 'outbound_by_key' AND j.idempotency_key IS NOT NULL THEN
        hash := sha256(name || 'k' || convert_to(j.idempotency_key, 'UTF8'));
    ELSE
        hash := sha256(name || 'i' || int8send(j.id) || int8send((extract(epoch FROM j.created_at) * 1000000)::bigint));
    END IF;
    -- A version 8 UUID.
    hash := set_byte(set_byte(hash, 6, get_byte(hash, 6) & 15 | 128), 8, get_byte(hash, 8) & 63 | 128);
    RETURN encode(substr(hash, 1, 16), 'hex');
END
$$;

COMMENT ON FUNCTION stint._outbound_key IS 'The idempotency key that a job gives to outside services.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._pick;

-- sql/functions/_pick.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._pick(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[],
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    lane smallint := cursor -> 'lane';
    from_run_at timestamptz := cursor ->> 'run_at';
    from_id bigint := cursor -> 'id';
    behind tid[];
BEGIN
    -- A job whose turn has come is usually behind the cursor.
    IF cardinality(unparked) > 0 THEN
        behind := ARRAY(
            SELECT j.ctid FROM stint.jobs AS j
            WHERE j.id = ANY (unparked) AND j._lane = lane AND (j.run_at, j.id) < (from_run_at, from_id) LIMIT want);
        want := want - cardinality(behind);
    END IF;

    WITH locked AS MATERIALIZED (
        SELECT j.ctid, j._bytes, j.crashes = 0 AND j.ordering_key IS NULL AS plain
        FROM stint.jobs AS j
        WHERE j.queue = queue AND j._lane = lane AND (j.run_at, j.id) >= (from_run_at, from_id) AND j.run_at <= now
          AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
        ORDER BY j.run_at, j.id LIMIT want
        FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(l.ctid), sum(l._bytes), bool_and(l.plain) INTO tids, bytes, plain FROM locked AS l;

    IF tids IS NULL THEN
        resume := '{}';
    ELSE
        SELECT jsonb_build_object('run_at', j.run_at, 'id', j.id + 1) INTO resume
        FROM stint.jobs AS j WHERE j.ctid = tids[cardinality(tids)];
    END IF;
    more := coalesce(cardinality(tids) = want, cardinality(behind) > 0, false);
    IF cardinality(behind) > 0 THEN
        tids := behind || tids;
        plain := false;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick IS 'Locks the next due jobs of a lane with no tenants. Unless they are plain they must pass stint._sift. Its result has the shape of stint._pick_fairly''s.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._pick_fairly;

-- sql/functions/_pick_fairly.sql
-- +goose StatementBegin
-- One round gives each tenant with a due job one job, in name order, and may span claims:
-- the cursor holds the tenant served last. If a whole round fits in one claim, the rest is
-- shared evenly. Jobs with no tenant take their share, in stint._pick, at each round's end.
CREATE OR REPLACE FUNCTION stint._pick_fairly(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[], with_untenanted boolean, per_tenant integer, running jsonb,
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    priority smallint := (cursor -> 'lane')::integer >> 1;
    from_run_at timestamptz := cursor ->> 'run_at';
    after text := coalesce(cursor ->> 'tenant', '');
    tenants text[];
    run_ats timestamptz[];
    ids bigint[];
    served integer;
    rest tid[];
BEGIN
    IF cardinality(unparked) > 0 THEN
        from_run_at := least(from_run_at, (SELECT min(j.run_at) FROM stint.jobs AS j WHERE j.id = ANY (unparked)));
    END IF;

    -- A round reads past every job that is scheduled for later. None is needed if all that are due may start.
    IF after = '' THEN
        tids := stint._all_due(queue, (cursor -> 'lane')::smallint, from_run_at, now,
                               want - coalesce(with_untenanted, false)::integer, per_tenant, running);
        IF tids IS NOT NULL THEN
            SELECT array_agg(l.ctid), sum(l._bytes), bool_and(l.crashes = 0 AND l.ordering_key IS NULL) INTO tids, bytes, plain
            FROM (SELECT j.ctid, j._bytes, j.crashes, j.ordering_key FROM stint.jobs AS j
                  WHERE j.ctid = ANY (tids) AND (j.run_at <= now AND NOT j._parked AND j._lease_token IS NULL) IS TRUE
                    AND stint._claimable(j, take_suspect, worker_version)
                  FOR UPDATE SKIP LOCKED) AS l;
            more := false;
            resume := '{"tenant": ""}';
            RETURN;
        END IF;
    END IF;

    WITH RECURSIVE round AS (
        SELECT after COLLATE "C" AS tenant, NULL::tid AS tid, NULL::timestamptz AS run_at, NULL::bigint AS id, 0 AS bytes, true AS plain
        UNION ALL
        SELECT h.* FROM round AS r,
        LATERAL (
            SELECT j.tenant, j.ctid, j.run_at, j.id, j._bytes, j.crashes = 0 AND j.ordering_key IS NULL
            FROM stint.jobs AS j
            WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant AND j.run_at BETWEEN from_run_at AND now
              AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
            ORDER BY j.tenant, j.run_at, j.id LIMIT 1
            FOR UPDATE SKIP LOCKED) AS h
    )
    SELECT array_agg(r.tid), array_agg(r.tenant), array_agg(r.run_at), array_agg(r.id), count(*), sum(r.bytes), bool_and(r.plain)
    INTO tids, tenants, run_ats, ids, served, bytes, plain
    FROM (SELECT * FROM round AS r
          WHERE r.tid IS NOT NULL AND (per_tenant IS NULL OR coalesce((running -> r.tenant)::integer, 0) < per_tenant)
          LIMIT want) AS r;

    resume := jsonb_build_object('tenant', CASE WHEN served = want THEN tenants[served] ELSE '' END);
    more := true;
    IF served = want THEN
        share := 0;
    ELSIF after <> '' THEN
        share := 1;
    ELSIF served = 0 THEN
        more := false;
    ELSE
        share := want / (served + coalesce(with_untenanted, false)::integer);
        SELECT array_agg(m.ctid), share = 1 OR coalesce(max(m.n) = share - 1, false) INTO rest, more
        FROM unnest(tenants, run_ats, ids) AS t (tenant, run_at, id),
        LATERAL (
            SELECT l.ctid, row_number() OVER () AS n FROM (
                SELECT j.ctid FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant = t.tenant
                  AND (j.run_at, j.id) > (t.run_at, t.id) AND j.run_at <= now
                  AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
                ORDER BY j.run_at, j.id
                LIMIT least(share, per_tenant - coalesce((running -> t.tenant)::integer, 0)) - 1
                FOR UPDATE SKIP LOCKED) AS l) AS m;
        IF rest IS NOT NULL THEN
            tids := tids || rest;
            SELECT sum(j._bytes), bool_and(j.crashes = 0 AND j.ordering_key IS NULL) INTO bytes, plain
            FROM stint.jobs AS j WHERE j.ctid = ANY (tids);
        END IF;
        IF NOT more THEN
            share := NULL;
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick_fairly IS 'Locks the next due jobs of a lane, tenant by tenant. share is how many jobs with no tenant may follow; null is any number.';
-- +goose StatementEnd

-- sql/functions/_replay.sql
-- +goose StatementBegin
-- died_before fixes a scope in time: a job that was replayed since, and died again, is left alone.
-- scope describes the whole operation for the audit log.
CREATE OR REPLACE FUNCTION stint._replay(
    ids bigint[], new_payload jsonb, force boolean, why text, died_before timestamptz, scope jsonb
) RETURNS TABLE (id bigint, answer text)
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
    replayed bigint[];
    refused bigint[];
BEGIN
    IF octet_length(new_payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;

    SELECT array_agg(d.id) FILTER (WHERE d.allowed), array_agg(d.id) FILTER (WHERE NOT d.allowed) INTO replayed, refused
    FROM (SELECT l.id, force IS TRUE OR NOT stint._needs_force(l.reason) AS allowed FROM stint.dead_letters AS l
          WHERE l.id = ANY (ids) AND coalesce(l.died_at <= died_before, true) ORDER BY l.id FOR UPDATE) AS d;
    DELETE FROM stint._cancellations AS c WHERE c.job_id = ANY (replayed);
    -- These jobs draw no new id, so stint._check_depth's last count must be raised by hand.
    WITH returning_to AS MATERIALIZED (SELECT d.queue FROM stint.dead_letters AS d WHERE d.id = ANY (replayed))
    INSERT INTO stint._depths (queue, as_of_id, depth)
    SELECT b.queue, b.newest_id, b.depth + abs(b.newest_id - b.as_of_id)
    FROM (SELECT r.queue, nextval('stint._job_ids') AS newest_id, c.depth + r.jobs AS depth, c.as_of_id
          FROM (SELECT d.queue, count(*) AS jobs FROM returning_to AS d GROUP BY 1) AS r,
          LATERAL (SELECT * FROM stint._depths AS l WHERE l.queue = r.queue ORDER BY l.as_of_id DESC LIMIT 1) AS c) AS b;

    WITH gone AS (
        DELETE FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) RETURNING d.*
    ), audited AS (
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        SELECT 'replay', d.queue, d.id, why,
               jsonb_strip_nulls(jsonb_build_object('reason', d.reason, 'scope', scope, 'force', nullif(stint._needs_force(d.reason), false)))
               || CASE WHEN new_payload IS NULL THEN '{}' ELSE jsonb_build_object('old_payload', d.payload) END
        FROM gone AS d
    )
    INSERT INTO stint.jobs (
           id, run_at, created_at, _bytes, priority, _lane, possible_duplicate, _head, _wakes, _follow_up, queue, payload,
           producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, debounce_key, errors, checkpoint,
           _extras, _guarantee, _open_debounce)
    SELECT d.id, now, d.created_at, octet_length(coalesce(new_payload, d.payload)::text), d.priority, stint._lane(d.priority, d.tenant),
           -- A handler that gave up for good may have got part of the way.
           d.possible_duplicate OR d._guarantee = 'l' AND d.reason = 'permanent',
           d.holds_line, d.id = replayed[1], d._follow_up, d.queue, coalesce(new_payload, d.payload),
           d.producer, d.max_attempts, d.idempotency_key, nullif(d.correlation_id, d.id::text), d.metadata, d.ordering_key,
           d.tenant, d.debounce_key, d.errors, CASE WHEN new_payload IS NULL THEN d.checkpoint END,
           d._extras, d._guarantee, stint._debounce_slot(d.debounce_key, d._extras ->> 'topic', d.id)
    FROM gone AS d;

    RETURN QUERY
    SELECT i.id, CASE WHEN i.id IN (SELECT unnest(replayed)) THEN 'replayed'
                      WHEN i.id IN (SELECT unnest(refused)) THEN 'needs_force' ELSE 'not_found' END
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._replay IS 'stint.replay for many dead letters, answering for each in order. Access: operator.';
-- +goose StatementEnd

SELECT stint._apply_grants();
