-- Code generated from sql/functions and sql/views by "make generate". DO NOT EDIT.

-- +goose Up

-- sql/functions/end/_acknowledge.sql
-- +goose StatementBegin
-- The end of a job that succeeded: its row moves from stint.jobs to stint.finished_jobs. A transactional job runs
-- this as the last statement of its handler's transaction, so the effect and the acknowledgement commit together.
-- The DELETE is the fence: it matches only while the job still has the token of this attempt's claim.
--
-- age_us is the time from the attempt's start to this transaction's. This is the one-job form of
-- stint._acknowledge_many, kept apart because it has to be as light as it can be.
CREATE OR REPLACE FUNCTION stint._acknowledge(
    job_id bigint, token bigint, by_worker text, age_us bigint, job_result jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    marks integer;
BEGIN
    -- RETURNING builds the whole new row in the table's column order, so the INSERT has no expressions to prepare.
    WITH gone AS (
        DELETE FROM stint.jobs AS j WHERE j.id = job_id AND j._lease_token = token
        RETURNING j.id, j.run_at, j.created_at, clock_timestamp(), now() - age_us * interval '1 microsecond', token,
                  j.attempts + 1, j.crashes, j.priority, j.possible_duplicate, 'succeeded'::text, j.queue, j.payload,
                  job_result, by_worker, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata,
                  j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
    )
    INSERT INTO stint.finished_jobs AS f (
        id, run_at, created_at, finished_at, started_at, _lease_token, attempts, crashes, priority, possible_duplicate,
        state, queue, payload, result, worker, producer, max_attempts, idempotency_key, correlation_id, metadata,
        ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
    TABLE gone
    RETURNING num_nonnulls(f.ordering_key, f.debounce_key, f.options, f._extras) INTO marks;

    -- marks counts the fields that give stint._on_end something to do. It is null if no row matched.
    IF marks = 0 THEN
        RETURN;
    ELSIF NOT FOUND THEN
        PERFORM stint._lease_lost(job_id);
    END IF;
    PERFORM stint._on_end(ARRAY[job_id]);
END
$$;

COMMENT ON FUNCTION stint._acknowledge IS
    'Finishes a job in the transaction of its effect, or raises if its lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/end/_acknowledge_many.sql
-- +goose StatementBegin
-- stint._acknowledge for many jobs. With all_or_none, as in a transactional batch, one lost lease raises.
--
-- ids must be ascending and distinct. A job's position in tokens and ages_us then follows from its id, by
-- width_bucket's binary search, with no join for the planner to get wrong. Each age is the time from the job's
-- start to this transaction's. results is an object keyed by id.
CREATE OR REPLACE FUNCTION stint._acknowledge_many(
    ids bigint[], tokens bigint[], by_worker text, ages_us bigint[], results jsonb, all_or_none boolean
) RETURNS bigint[]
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
    began timestamptz := transaction_timestamp();
    low integer := (cardinality(ids) + 1) / 2;
    high integer := low;
    step integer := low / 2;
    shift bigint := ids[low] - low;
    finished integer;
    marked bigint[];
    lost bigint[];
    -- These queues keep no history, so a job of theirs that leaves nothing to read gets no row there. Logs and
    -- signals are deleted with that row.
    unkept text[] := CASE WHEN results IS NULL AND NOT all_or_none
                          THEN (SELECT array_agg(q.name) FROM stint.queues AS q WHERE q.keep_finished = '0') END;
    maybe_unkept bigint[];
BEGIN
    -- One probe of each range usually spares two for each job.
    IF unkept IS NOT NULL THEN
        IF EXISTS (SELECT FROM stint.logs AS l WHERE l.job_id BETWEEN ids[1] AND ids[cardinality(ids)])
           AND EXISTS (SELECT FROM stint.logs AS l WHERE l.job_id = ANY (ids))
           OR EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id BETWEEN ids[1] AND ids[cardinality(ids)])
           AND EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = ANY (ids)) THEN
            unkept := NULL;
        END IF;
    END IF;
    -- On a timeout the worker sets aside the job whose row stays locked, so that it holds up no other.
    IF NOT all_or_none THEN
        PERFORM set_config('lock_timeout', '100ms', true);
    END IF;

    -- Jobs that were enqueued together end together, so the ids around the middle are often consecutive. Find that
    -- run, ids[low:high]. It takes one index range scan, where each of the other ids takes a descent from the root.
    WHILE step > 0 LOOP
        low := CASE WHEN ids[low - step] = ids[low] - step THEN low - step ELSE low END;
        high := CASE WHEN ids[high + step] = ids[high] + step THEN high + step ELSE high END;
        step := step / 2;
    END LOOP;

    WITH consecutive AS (
        DELETE FROM stint.jobs AS j
        WHERE j.id BETWEEN ids[low] AND ids[high] AND j._lease_token = tokens[j.id - shift]
        RETURNING j.*, ages_us[j.id - shift] AS age_us
    ), scattered AS (
        DELETE FROM stint.jobs AS j
        WHERE j.id = ANY (ids[:low - 1] || ids[high + 1:]) AND j._lease_token = tokens[width_bucket(j.id, ids)]
        RETURNING j.*, ages_us[width_bucket(j.id, ids)] AS age_us
    ), gone AS NOT MATERIALIZED (
        TABLE consecutive UNION ALL TABLE scattered
    ), history AS (
        INSERT INTO stint.finished_jobs (
            id, run_at, created_at, finished_at, started_at, _lease_token, attempts, crashes, priority,
            possible_duplicate, state, queue, payload, result, worker, producer, max_attempts, idempotency_key,
            correlation_id, metadata, ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
        SELECT j.id, j.run_at, j.created_at, now, began - j.age_us * interval '1 microsecond',
               j._lease_token, j.attempts + 1, j.crashes, j.priority, j.possible_duplicate, 'succeeded', j.queue,
               j.payload, CASE WHEN results IS NOT NULL THEN results -> j.id::text END, by_worker, j.producer,
               j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key, j.tenant,
               j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
        FROM gone AS j
        WHERE unkept IS NULL OR j.queue <> ALL (unkept)
           OR num_nonnulls(j.idempotency_key, j.ordering_key, j.debounce_key, j.options, j._extras) > 0
    )
    SELECT count(*),
           array_agg(j.id) FILTER (WHERE num_nonnulls(j.ordering_key, j.debounce_key, j.options, j._extras) > 0),
           array_agg(j.id) FILTER (WHERE unkept IS NOT NULL)
    INTO finished, marked, maybe_unkept FROM gone AS j;

    IF marked IS NOT NULL THEN
        PERFORM stint._on_end(marked);
    END IF;
    IF finished = cardinality(ids) THEN
        RETURN '{}';
    END IF;
    lost := ARRAY(
        SELECT unnest(ids) EXCEPT SELECT unnest(maybe_unkept) EXCEPT SELECT f.id FROM stint.finished_jobs AS f
        WHERE f.id = ANY (ids) AND f._lease_token = tokens[width_bucket(f.id, ids)] AND f.finished_at = now);
    IF all_or_none THEN
        PERFORM stint._lease_lost(lost[1]);
    END IF;
    RETURN lost;
END
$$;

COMMENT ON FUNCTION stint._acknowledge_many IS
    'Finishes jobs that succeeded, and returns the ids of those whose lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/inspect/_add_histograms.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._add_histograms(a jsonb, b jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF a IS NULL OR b IS NULL THEN
        RETURN coalesce(a, b);
    END IF;
    RETURN a || (SELECT jsonb_object_agg(e.key, e.value::numeric + coalesce((a -> e.key)::numeric, 0))
                 FROM jsonb_each(b) AS e);
END
$$;

COMMENT ON FUNCTION stint._add_histograms IS 'Merges two histograms of stint._statistics, either of which may be null.';
-- +goose StatementEnd

-- sql/functions/enqueue/_add_job.sql
-- +goose StatementBegin
-- Deduplicates by idempotency key. The key is inserted before the job, so of two producers with one key the second
-- waits for the first to commit, and then gets the first one's job back with duplicate set.
CREATE OR REPLACE FUNCTION stint._add_job(
    j stint.jobs, topic text DEFAULT NULL, OUT id bigint, OUT duplicate boolean, OUT state text
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    j.id := nextval('stint._job_ids');
    WHILE j.idempotency_key IS NOT NULL LOOP
        IF topic IS NULL THEN
            INSERT INTO stint._keys (job_id, queue, key) VALUES (j.id, j.queue, j.idempotency_key)
            ON CONFLICT DO NOTHING;
        ELSE
            INSERT INTO stint._topic_keys (job_id, queue, key, topic) SELECT j.id, j.queue, j.idempotency_key, topic
            WHERE stint._key_owner(j.queue, j.idempotency_key, topic) IS NULL ON CONFLICT DO NOTHING;
        END IF;
        EXIT WHEN FOUND;
        SELECT k.job_id, k.state INTO id, state
        FROM stint._key_holder(j.queue, j.idempotency_key, topic, stint._named_tenant(j.tenant, j._extras)) AS k;
        CONTINUE WHEN stint._is_live(state) AND stint._expire_now(ARRAY[id]);
        IF state IS NOT NULL THEN
            PERFORM stint._await_standby();
            duplicate := true;
            RETURN;
        END IF;
        -- The key was taken but has no job: retention has freed it since the insert, or someone deleted the job by
        -- hand. Clear what is left of it and try again.
        PERFORM stint._free_key(j.queue, j.idempotency_key, id);
    END LOOP;

    -- A debounce returns the id of the waiting job whose payload it replaced, and a unique key that of its holder.
    id := stint._place_job(j, topic);
    duplicate := id <> j.id;
    -- The sequence is a flag that is cheap to read: it has a value once any queue has had a max_depth.
    IF NOT duplicate AND pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(j.queue, id);
    END IF;
    state := CASE WHEN duplicate OR j.options IS NOT NULL THEN stint._state(id)
                  WHEN j.run_at > clock_timestamp() THEN 'scheduled' ELSE 'ready' END;
END
$$;

COMMENT ON FUNCTION stint._add_job IS
    'Enqueues a row from stint._new_job, unless another job has its key. topic is that of a published job.';
-- +goose StatementEnd

-- sql/functions/flow/_adopt.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._adopt(flow_id bigint, steps jsonb) RETURNS boolean
LANGUAGE plpgsql
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
    plain integer;
BEGIN
    WITH listed AS (
        INSERT INTO stint._children (child_id, flow_id, step, n, regardless)
        SELECT c.id, flow_id, s.seq, c.n, s.regardless IS TRUE
        FROM jsonb_to_recordset(steps) AS s (seq integer, child_ids bigint[], regardless boolean),
             unnest(s.child_ids) WITH ORDINALITY AS c (id, n)
        RETURNING child_id
    ), marked AS (
        -- The mark has a child's end reach stint._track_children.
        UPDATE stint.jobs AS j SET _extras = coalesce(j._extras, '{}') || '{"parent": true}'
        WHERE j.id = ANY (ARRAY(TABLE listed)) RETURNING j.ordering_key, j.debounce_key
    )
    SELECT ARRAY(TABLE listed),
           (SELECT count(*) FROM marked AS m WHERE num_nonnulls(m.ordering_key, m.debounce_key) = 0)
    INTO ids, plain;

    IF plain < cardinality(ids) THEN
        PERFORM stint._check_children(flow_id, ids);
        UPDATE stint._waiting_jobs AS w SET _extras = w._extras || '{"parent": true}' WHERE w.id = ANY (ids);
        -- A child whose blocker was cancelled has ended already.
        PERFORM stint._track_children(ids, dead => false);
    END IF;
    RETURN plain = cardinality(ids);
END
$$;

COMMENT ON FUNCTION stint._adopt IS
    'Makes children of the jobs that a leg''s steps have enqueued. False if one may have ended already.';
-- +goose StatementEnd

-- sql/functions/flow/_advance_undo.sql
-- +goose StatementBegin
-- Each child's end leaves a note, which brings the flow back here.
CREATE OR REPLACE FUNCTION stint._advance_undo(j stint.jobs) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    ending jsonb := j._extras -> 'undoing';
    s stint._steps;
    undo stint.jobs;
BEGIN
    IF NOT stint._stop_children(j.id) THEN
        RETURN false;
    ELSIF EXISTS (SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = j.id
                    AND c.reason IS DISTINCT FROM 'unrecorded') THEN
        RETURN true;
    END IF;

    FOR s IN
        SELECT * FROM stint._steps AS l
        WHERE l.job_id = j.id AND l.seq < coalesce((ending -> 'below')::integer, 2147483647)
          AND l.undo_queue IS NOT NULL ORDER BY l.seq DESC
    LOOP
        IF s.children IS NOT NULL AND NOT EXISTS (
            SELECT FROM stint._children AS c WHERE c.flow_id = j.id AND c.step = s.seq AND c.effect) THEN
            UPDATE stint._steps AS l SET undo_id = 0 WHERE l.job_id = j.id AND l.seq = s.seq;
            CONTINUE;
        END IF;
        -- So that the undo job can read the result of a child that the flow never heard from.
        PERFORM stint._take_answer(j.id, s.seq) WHERE s.children IS NOT NULL AND s.state = 'waiting';

        SELECT s.undo_queue, s.undo_payload, j.tenant, j.priority, coalesce(j.correlation_id, j.id::text), 'stint',
               jsonb_build_object('flow', j.id, 'step', s.name), '{"parent": true, "undoes": true}'
        INTO undo.queue, undo.payload, undo.tenant, undo.priority, undo.correlation_id, undo.producer, undo.metadata,
             undo._extras;
        undo.id := stint._insert_job(undo);
        INSERT INTO stint._children (child_id, flow_id, step, n) VALUES (undo.id, j.id, s.seq, 0);
        UPDATE stint._steps AS l SET undo_id = undo.id WHERE l.job_id = j.id AND l.seq = s.seq;
        UPDATE stint._waiting_jobs AS w SET _extras = jsonb_set(w._extras, '{undoing, below}', to_jsonb(s.seq))
        WHERE w.id = j.id;
        RETURN true;
    END LOOP;

    DELETE FROM stint._waiting_jobs AS w WHERE w.id = j.id;
    j._extras := j._extras - 'undoing' || '{"flow": false}';
    j.options := nullif(ending -> 'options', 'null');
    IF ending ? 'reason' THEN
        PERFORM stint._bury(j, ending ->> 'reason', ending ->> 'worker', NULL);
    ELSE
        PERFORM stint._finish(j, ending ->> 'state', ending ->> 'worker');
    END IF;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._advance_undo IS
    'Takes the undo of a flow that the caller has locked one step further: stops its children, enqueues the next '
    'undo job, or ends it. Returns false if it is to be called again.';
-- +goose StatementEnd

-- sql/functions/wait/_advance_waits.sql
-- +goose StatementBegin
-- stint._look calls this whenever a note is due, so every worker does this work, whichever queues it serves. One does
-- it at a time, in short turns, and a worker that has jobs to run rests between looks for far longer than they take.
-- So a cancellation that runs down a long chain, or the release of very many waiters, holds up no other job.
CREATE OR REPLACE FUNCTION stint._advance_waits() RETURNS timestamptz
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = on
SET jit = off
AS $$
DECLARE
    stop_at timestamptz := clock_timestamp() + interval '25 milliseconds';
    now timestamptz;
    tids tid[];
    alarms bigint[];
    note stint._wait_notes;
    done boolean;
BEGIN
    IF NOT pg_try_advisory_xact_lock(1937008947, 16) THEN
        RETURN clock_timestamp() + interval '10 milliseconds';
    END IF;

    LOOP
        now := clock_timestamp();
        SELECT array_agg(n.ctid), array_agg(n.job_id) FILTER (WHERE n.kind = 'alarm') INTO tids, alarms
        FROM (SELECT l.ctid, l.job_id, l.kind FROM stint._wait_notes AS l
              WHERE l.due_at <= now ORDER BY l.due_at, l.id LIMIT 200 FOR UPDATE SKIP LOCKED) AS n;
        IF tids IS NULL THEN
            RETURN (SELECT min(n.due_at) FROM stint._wait_notes AS n WHERE n.due_at > now);
        ELSIF alarms IS NOT NULL THEN
            PERFORM stint._release_waiters(alarms);
        END IF;
        -- Most jobs that fail have no waiter.
        DELETE FROM stint._wait_notes AS n
        WHERE n.ctid = ANY (tids) AND n.kind = 'ended'
          AND (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = n.job_id LIMIT 1) IS NULL;

        FOR note IN SELECT * FROM stint._wait_notes AS n WHERE n.ctid = ANY (tids) ORDER BY n.id LOOP
            done := CASE note.kind
                WHEN 'ended' THEN stint._tell_waiters(note)
                WHEN 'check' THEN stint._check_waiter(note)
                WHEN 'flow' THEN stint._check_flow(note.job_id)
                WHEN 'alarm' THEN NOT EXISTS (SELECT FROM stint._waiting_jobs AS w
                                              WHERE w.id = note.job_id AND NOT w._extras ? 'undoing') END;
            IF done THEN
                DELETE FROM stint._wait_notes AS n WHERE n.due_at = note.due_at AND n.id = note.id;
            ELSE
                -- The lock may be that of a transaction which stays open for minutes.
                UPDATE stint._wait_notes AS n
                SET tries = n.tries + 1, due_at = clock_timestamp() + interval '2 ms' * (1 << least(n.tries, 9))
                WHERE n.due_at = note.due_at AND n.id = note.id;
            END IF;
            EXIT WHEN clock_timestamp() > stop_at;
        END LOOP;
        EXIT WHEN clock_timestamp() > stop_at;
    END LOOP;

    IF current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN now;
EXCEPTION WHEN OTHERS THEN
    -- The look goes on, so jobs that wait for nothing still run.
    RAISE WARNING 'stint cannot release waiting jobs: %', SQLERRM USING HINT = 'Run "stint doctor".';
    RETURN clock_timestamp() + interval '1 second';
END
$$;

COMMENT ON FUNCTION stint._advance_waits IS
    'Applies the notes that are due, for about 25 ms at most. Returns when to call it again; null if it has no note.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._all_due;

-- sql/functions/claim/_all_due.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._all_due(
    queue text, lane smallint, from_run_at timestamptz, now timestamptz, most integer, rules jsonb,
    OUT tids tid[], OUT rooms jsonb
)
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    tenants text[];
BEGIN
    SELECT coalesce(array_agg(d.ctid), '{}'), coalesce(array_agg(d.tenant), '{}') INTO tids, tenants
    FROM (SELECT j.ctid, j.tenant FROM stint.jobs AS j
          WHERE j.queue = queue AND j._lane = lane AND j.run_at BETWEEN from_run_at AND now
            AND NOT j._parked AND j._lease_token IS NULL
          ORDER BY j.run_at, j.id LIMIT most + 1) AS d;
    IF cardinality(tids) > most THEN
        tids := NULL;
    ELSIF rules IS NOT NULL THEN
        rooms := stint._rooms(queue, tenants, rules, now);
        IF EXISTS (SELECT FROM unnest(tenants) AS t GROUP BY t
                   HAVING count(*) > (rooms -> t -> 'room')::integer OR rooms -> t ? 'try_at') THEN
            tids := NULL;
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._all_due IS
    'The due jobs of a lane with tenants, unlocked. Null if there are more than most, or more than a tenant may start.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._allowance;

-- sql/functions/limits/_allowance.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/flow/_answered.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._answered(of_flow bigint, of_step integer) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    -- Backwards, since the first children tend to end first, and leave dead index entries.
    RETURN coalesce(
        (SELECT false FROM stint._children AS c
         WHERE c.state = 'live' AND c.flow_id = of_flow AND c.step = of_step AND c.answered_at IS NULL
         ORDER BY c.n DESC LIMIT 1),
        (SELECT false FROM stint._children AS c
         WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.step = of_step AND c.answered_at IS NULL LIMIT 1),
        true);
END
$$;

COMMENT ON FUNCTION stint._answered IS 'Whether every child of a step has given its answer.';
-- +goose StatementEnd

-- sql/functions/tenants/_any_unheld.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._any_unheld(queue text, now timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    held jsonb := (SELECT jsonb_object_agg(s.tenant, true) FROM stint.tenant_status AS s
                   WHERE s.queue = queue AND (s.paused OR s.opened_at IS NOT NULL));
    lane smallint;
    tenant text;
BEGIN
    IF held IS NULL THEN
        RETURN true;
    END IF;
    FOREACH lane IN ARRAY stint._lanes(queue) LOOP
        tenant := '';
        IF lane & 1 = 0 THEN
            PERFORM FROM stint.jobs AS j
            WHERE NOT held ? '' AND j.queue = queue AND j._lane = lane AND NOT j._parked AND j.run_at <= now LIMIT 1;
        ELSE
            LOOP
                SELECT j.tenant INTO tenant FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = lane >> 1 AND j.tenant > tenant AND NOT j._parked
                  AND j.run_at <= now
                ORDER BY j.tenant LIMIT 1;
                EXIT WHEN NOT FOUND OR NOT held ? tenant;
            END LOOP;
        END IF;
        IF FOUND THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._any_unheld IS
    'For a queue that has due jobs: whether any is of a tenant that is not paused, and whose breaker is closed.';
-- +goose StatementEnd

-- sql/functions/end/_apply_cancellations.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._apply_cancellations() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    request record;
    j stint.jobs;
BEGIN
    FOR request IN
        SELECT c.job_id FROM stint._cancellations AS c
        WHERE (SELECT l._lease_token FROM stint.jobs AS l WHERE l.id = c.job_id) IS NULL ORDER BY c.job_id
    LOOP
        SELECT * INTO j FROM stint.jobs AS l
        WHERE l.id = request.job_id AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            SELECT * INTO j FROM stint._waiting_jobs AS l WHERE l.id = request.job_id FOR UPDATE SKIP LOCKED;
        END IF;
        -- A debounce may have withdrawn the request since the loop began.
        IF FOUND AND EXISTS (SELECT FROM stint._cancellations AS c WHERE c.job_id = j.id)
           -- After a bad restore two jobs may share an id. Finishing this one would then raise, and fail every
           -- claim.
           AND NOT EXISTS (SELECT FROM stint.finished_jobs AS f WHERE f.id = j.id)
        THEN
            PERFORM stint._finish(stint._take_idle(j.id), 'cancelled', NULL);
        END IF;
        CONTINUE WHEN EXISTS (SELECT FROM stint._live_jobs AS l WHERE l.id = request.job_id);
        DELETE FROM stint._cancellations AS c WHERE c.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = request.job_id FOR UPDATE SKIP LOCKED));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._apply_cancellations IS
    'Cancels the jobs that were asked to stop and have since gone back to waiting, '
    'and forgets requests that came too late.';
-- +goose StatementEnd

-- sql/functions/access/_apply_grants.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._apply_grants() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    r record;
BEGIN
    REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stint FROM PUBLIC;
    PERFORM stint._record_roles();
    FOR r IN SELECT * FROM stint._due_grants() LOOP
        EXECUTE format('GRANT %s TO %s', r.privilege, r.role_id::regrole);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._apply_grants IS
    'Grants each role in stint._access what its access allows. Every migration of functions ends with it.';
-- +goose StatementEnd

-- sql/functions/flow/_arm_wait.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._arm_wait(flow_id bigint, awaits integer, again boolean) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    s stint._steps;
BEGIN
    SELECT * INTO STRICT s FROM stint._steps AS l WHERE l.job_id = flow_id AND l.seq = awaits;

    IF NOT stint._wait_is_over(s) THEN
        -- A signal or a child's end may commit while this transaction is open, and then neither sees the other. Each
        -- leaves a note, and the later one is read after both commits.
        INSERT INTO stint._wait_notes (kind, job_id, due_at, queue)
        SELECT 'alarm', flow_id, s.deadline, CASE WHEN s.deadline < clock_timestamp() + '2 s' THEN '' END
        WHERE s.deadline IS NOT NULL
        UNION ALL
        SELECT 'flow', flow_id, clock_timestamp(), NULL WHERE s.kind <> 'sleep';
    ELSIF again THEN
        -- An open transaction is in the way: a signal's sender, or someone who has locked a dead child.
        INSERT INTO stint._wait_notes (kind, job_id, due_at)
        VALUES ('alarm', flow_id, clock_timestamp() + '500 ms');
    ELSE
        PERFORM stint._release_waiters(ARRAY[flow_id]);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._arm_wait IS 'Makes sure that a flow that has just begun to wait is released in time.';
-- +goose StatementEnd

-- sql/functions/repair/_ask_two_phase.sql
-- +goose StatementBegin
-- Citus commits a transaction that wrote to one shard in one phase: first on the node, and then here. A crash in
-- between would keep a job's effect and lose its acknowledgement. It does not know of writes to ordinary tables, but
-- it prepares on the nodes if a table that it manages here was written to as well, even if no row was.
CREATE OR REPLACE FUNCTION stint._ask_two_phase() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('stint.two_phase_in', true) IS DISTINCT FROM pg_current_xact_id()::text THEN
        DELETE FROM stint._two_phase;
        PERFORM set_config('stint.two_phase_in', pg_current_xact_id()::text, true);
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._ask_two_phase IS 'Has Citus commit this transaction''s writes to shards together with ours.';
-- +goose StatementEnd

-- sql/functions/enqueue/_await_standby.sql
-- +goose StatementBegin
-- An answer such as "duplicate" rests on another transaction's commit, which may not have reached the synchronous
-- standby yet. A commit waits for the standby only if its transaction wrote WAL. Setting a sequence does that, and
-- leaves no row to vacuum and no lock to wait for.
CREATE OR REPLACE FUNCTION stint._await_standby() RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM setval('stint._duplicates', 1);
END
$$;

COMMENT ON FUNCTION stint._await_standby IS
    'Makes the commit of a transaction that changed nothing wait until what it read would survive a failover.';
-- +goose StatementEnd

-- sql/functions/forms/_begin_form.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._begin_form(of_token text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM stint._forms AS f WHERE f.token = ANY (ARRAY(
        SELECT l.token FROM stint._forms AS l WHERE l.sent_at < now() - interval '7 days' FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._forms (token) VALUES (of_token) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN true;
    END IF;
    -- A browser that sends a form again has dropped the first answer, and so has not shown its notice.
    UPDATE stint._forms AS f SET marks = array_remove(f.marks, 'shown') WHERE f.token = of_token;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._begin_form IS 'Whether this is the first time that a form is sent. Access: operator.';
-- +goose StatementEnd

-- sql/functions/flow/_begin_undo.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._begin_undo(j stint.jobs, ending jsonb) RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
BEGIN
    IF NOT (j._extras ? 'undoing'
            OR EXISTS (SELECT FROM stint._steps AS s WHERE s.job_id = j.id AND s.undo_queue IS NOT NULL)
            OR EXISTS (SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = j.id)) THEN
        RETURN false;
    END IF;
    -- A dead letter lacks some of these. The first ending stands, and neither an expiry nor a cancel ends an undo.
    SELECT coalesce(j._bytes, octet_length(j.payload::text)), stint._lane(j.priority, j.tenant), j._head IS TRUE, false,
           false, nullif(j.options - 'expires_at', '{}'),
           jsonb_build_object('undoing', ending || jsonb_build_object('options', j.options)) || (j._extras - 'awaits')
    INTO j._bytes, j._lane, j._head, j._parked, j._wakes, j.options, j._extras;
    PERFORM stint._suspend(j), stint._reopen_child(j.id);

    DELETE FROM stint._expiries AS x WHERE x.job_id = j.id;
    DELETE FROM stint._cancellations AS c WHERE c.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = j.id FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._wait_notes (kind, job_id, queue) VALUES ('flow', j.id, '');
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._begin_undo IS
    'Keeps a flow that the caller has deleted, and that is not to succeed, waiting while it is undone. '
    'Returns false if there is nothing to undo.';
-- +goose StatementEnd

-- sql/functions/enqueue/_behind_rival.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._behind_rival(job_id bigint, queue text, key text, extras jsonb, tenant text)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN EXISTS (
        SELECT FROM stint._rivals(queue, stint._debounce_slot(key, extras ->> 'topic'),
                                  stint._named_tenant(tenant, extras)) AS r
        WHERE r.id <> job_id
          AND (r._lease_token IS NOT NULL
               OR r.id < job_id AND r._guarantee IS NULL AND r.run_at <= clock_timestamp()
                  -- One that was replayed or moved into this job's line is itself waiting for this job.
                  AND NOT (r._parked AND (SELECT j._head FROM stint.jobs AS j WHERE j.id = job_id))));
END
$$;

COMMENT ON FUNCTION stint._behind_rival IS
    'Whether another job of a debounce key is running, or is older and about to start.';
-- +goose StatementEnd

-- sql/functions/wait/_blocker_effect.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._blocker_effect(state text, regardless boolean) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN state = 'succeeded' THEN 'counts'
        WHEN state IS NULL THEN 'lost'
        WHEN state IN ('cancelled', 'discarded', 'expired') THEN CASE WHEN regardless THEN 'counts' ELSE 'cancels' END
        WHEN state = 'dead' AND regardless THEN 'counts'
        ELSE 'holds'
    END
$$;

COMMENT ON FUNCTION stint._blocker_effect IS
    'What a blocker in this state does to a job that waits for it: counts, holds, cancels or lost.';
-- +goose StatementEnd

-- sql/functions/inspect/_browse_jobs.sql
-- +goose StatementBegin
-- Each queue, or each lane, gives one page from its own range of an index, and those are merged.
-- Only running and parked jobs have no such range: an index on either would slow every claim.
CREATE OR REPLACE FUNCTION stint._browse_jobs(
    of_queue text, of_state text, after_at timestamptz, after_id bigint, most integer
) RETURNS TABLE (id bigint, at timestamptz)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := statement_timestamp();
    names text[] := CASE WHEN of_queue = '' THEN stint._queue_names() ELSE ARRAY[of_queue] END;
    rising boolean := stint._is_live(of_state);
    from_at timestamptz := coalesce(after_at, CASE WHEN rising THEN '-infinity' ELSE 'infinity' END::timestamptz);
BEGIN
    IF of_state = 'running' THEN
        PERFORM set_config('enable_seqscan', 'on', true);
        RETURN QUERY
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE j.leased_until IS NOT NULL AND NOT j._parked AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) > (from_at, after_id)
        ORDER BY 2, 1 LIMIT most;
    ELSIF of_state = 'waiting' THEN
        RETURN QUERY
        SELECT j.id, j.run_at FROM unnest(names) AS n (queue), LATERAL (
            SELECT j.id, j.run_at FROM stint._waiting_jobs AS j
            WHERE j.queue = n.queue AND j.run_at >= from_at AND (j.run_at, j.id) > (from_at, after_id)
            ORDER BY j.run_at, j.id LIMIT most) AS j
        ORDER BY 2, 1 LIMIT most;
    ELSIF rising THEN
        RETURN QUERY
        SELECT j.id, j.run_at FROM unnest(names) AS n (queue), unnest(stint._lanes(n.queue)) AS l (lane), LATERAL (
            SELECT j.id, j.run_at FROM stint.jobs AS j
            WHERE j.queue = n.queue AND j._lane = l.lane AND NOT j._parked AND j.leased_until IS NULL
              AND j.run_at >= from_at AND (j.run_at, j.id) > (from_at, after_id)
              AND CASE WHEN of_state = 'ready' THEN j.run_at <= now ELSE j.run_at > now END
            ORDER BY j.run_at, j.id LIMIT most) AS j
        UNION ALL
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE of_state = 'ready' AND j._parked AND j.ordering_key IS NOT NULL AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) > (from_at, after_id)
        ORDER BY 2, 1 LIMIT most;
    ELSIF of_state NOT IN ('', 'dead', 'succeeded') THEN
        RETURN QUERY
        SELECT u.job_id, NULL::timestamptz FROM unnest(names) AS n (queue), LATERAL (
            SELECT u.job_id FROM stint._unsuccessful AS u
            WHERE u.state = of_state AND u.queue = n.queue AND u.job_id < coalesce(after_id, 9223372036854775807)
            ORDER BY 1 DESC LIMIT most) AS u
        ORDER BY 1 DESC LIMIT most;
    ELSE
        RETURN QUERY
        SELECT j.id, j.at FROM unnest(names) AS n (queue), LATERAL (
            (SELECT f.id, f.finished_at AS at FROM stint.finished_jobs AS f
             WHERE of_state <> 'dead' AND of_state IN ('', f.state) AND f.queue = n.queue
               AND f.finished_at <= from_at AND (f.finished_at, f.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            (SELECT d.id, d.died_at FROM stint.dead_letters AS d
             WHERE of_state IN ('', 'dead') AND d.queue = n.queue
               AND d.died_at <= from_at AND (d.died_at, d.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            (SELECT w.id, w.run_at FROM stint._waiting_jobs AS w
             WHERE of_state = '' AND w.queue = n.queue
               AND w.run_at <= least(from_at, now) AND (w.run_at, w.id) < (from_at, after_id)
             ORDER BY 2 DESC, 1 DESC LIMIT most)
            UNION ALL
            SELECT j.id, j.run_at FROM unnest(stint._lanes(n.queue)) AS l (lane), LATERAL (
                SELECT j.id, j.run_at FROM stint.jobs AS j
                WHERE j.queue = n.queue AND j._lane = l.lane AND NOT j._parked
                  AND j.run_at <= least(from_at, now) AND (j.run_at, j.id) < (from_at, after_id)
                ORDER BY 2 DESC, 1 DESC LIMIT most) AS j
            WHERE of_state = '') AS j
        UNION ALL
        SELECT j.id, j.run_at FROM stint.jobs AS j
        WHERE of_state = '' AND j._parked AND j.ordering_key IS NOT NULL AND (of_queue = '' OR j.queue = of_queue)
          AND (j.run_at, j.id) < (from_at, after_id)
        ORDER BY 2 DESC, 1 DESC LIMIT most;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._browse_jobs IS
    'A page of the jobs of a queue and state, where '''' means any, each with the time that it is sorted by.';
-- +goose StatementEnd

-- sql/functions/bulk/_bulk_step.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._bulk_step(run stint.bulk_runs, ids bigint[], OUT done integer, OUT again bigint[])
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    idle bigint[];
BEGIN
    again := '{}';
    IF run.action = 'rerun' THEN
        done := stint._rerun(ids);
        RETURN;
    ELSIF run.action = 'erase' THEN
        SELECT e.* INTO done, again FROM stint._erase_many(ids, stint._is_whole_tenant(run.filter)) AS e;
        RETURN;
    END IF;

    idle := stint._lock_unleased(ids, wait => false);
    IF run.action = 'reschedule' THEN
        done := (SELECT count(*) FROM stint._reschedule(
                     idle, (run.options ->> 'run_at')::timestamptz, (run.options -> 'priority')::integer) AS r
                 WHERE r.answer = 'rescheduled');
        -- Another transaction has these locked.
        again := ARRAY(SELECT j.id FROM stint._live_jobs AS j
                       WHERE j.id = ANY (ids) AND j._lease_token IS NULL EXCEPT SELECT unnest(idle));
        RETURN;
    END IF;

    done := stint._cancel_many(ids, idle);
END
$$;

COMMENT ON FUNCTION stint._bulk_step IS
    'Does a run''s action to some of its jobs. Returns on how many it acted, and those to come back to.';
-- +goose StatementEnd

-- sql/functions/dead/_bury.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._bury(j stint.jobs, why text, by_worker text, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    error text := coalesce(j.errors -> -1 ->> 'error', '');
BEGIN
    IF why = 'undone' AND j._extras @> '{"flow": true}' THEN
        IF stint._begin_undo(j, jsonb_build_object('reason', why, 'worker', by_worker)) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO stint.dead_letters (
        id, queue, payload, reason, last_error, errors, attempts, crashes, possible_duplicate, result, died_at, run_at,
        created_at, worker, producer, priority, max_attempts, idempotency_key, correlation_id, metadata, ordering_key,
        tenant, debounce_key, checkpoint, options, _extras, _lease_token, _guarantee, _follow_up, _cause, holds_line)
    VALUES (
        j.id, j.queue, j.payload, why, error, coalesce(j.errors, '[]'), j.attempts, j.crashes, j.possible_duplicate,
        job_result, clock_timestamp(), j.run_at, j.created_at, by_worker, j.producer, j.priority, j.max_attempts,
        j.idempotency_key, coalesce(j.correlation_id, j.id::text), j.metadata, j.ordering_key, j.tenant, j.debounce_key,
        j.checkpoint, j.options, j._extras, j._lease_token, j._guarantee, j._follow_up, stint._cause(error),
        -- A job that died waiting for others may never have joined its line.
        j.ordering_key IS NOT NULL AND (j._head OR why <> 'blocker_lost')
            AND EXISTS (SELECT FROM stint.queues AS q WHERE q.name = j.queue AND q.hold_on_dead));

    IF num_nonnulls(j.ordering_key, j.debounce_key) > 0 THEN
        INSERT INTO stint._dead_keys (job_id, overtakes, queue, key)
        SELECT j.id, false, j.queue, unnest(stint._order_keys(j.ordering_key, j.debounce_key, j._extras ->> 'topic'))
        ON CONFLICT DO NOTHING;
    END IF;
    PERFORM stint._on_end(ARRAY[j.id], dead => true);
END
$$;

COMMENT ON FUNCTION stint._bury IS 'Makes a dead letter of a job that the caller has deleted.';
-- +goose StatementEnd

-- sql/functions/inspect/_busiest_tenants.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._busiest_tenants(of_queue text) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    share double precision := stint._sample_share('stint.jobs');
BEGIN
    RETURN (SELECT coalesce(json_agg(t), '[]') FROM (
        SELECT j.tenant, round(count(*) / share)::bigint AS due, share < 1 AS estimated
        FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE j.queue = of_queue AND j.tenant IS NOT NULL AND j.run_at <= statement_timestamp()
        GROUP BY j.tenant ORDER BY count(*) DESC, j.tenant LIMIT 10) AS t);
END
$$;

COMMENT ON FUNCTION stint._busiest_tenants IS
    'The ten tenants of a queue with the most jobs due or running, from a sample of a large table. Access: reader.';
-- +goose StatementEnd

-- sql/functions/claim/_busy.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/dead/_cancel_follow_up.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._cancel_follow_up(follow_up bigint, why text) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    d stint.dead_letters;
BEGIN
    -- The caller's transaction may stay open, so it must not lock a follow-up that has to go on.
    IF stint._follow_up_started(follow_up) THEN
        RETURN false;
    END IF;
    SELECT * INTO j FROM stint.jobs AS l WHERE l.id = follow_up AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        -- One that has died could otherwise be replayed later.
        SELECT * INTO d FROM stint.dead_letters AS l WHERE l.id = follow_up FOR UPDATE SKIP LOCKED;
        j := stint._job_of(d);
    END IF;
    IF j.id IS NULL THEN
        RETURN EXISTS (SELECT FROM stint.finished_jobs AS f
                       WHERE f.id = follow_up AND f.state <> 'succeeded' AND NOT f.possible_duplicate);
    ELSIF stint._follow_up_started(follow_up) THEN
        RETURN false;
    END IF;

    DELETE FROM stint.jobs AS l WHERE l.id = follow_up;
    DELETE FROM stint.dead_letters AS l WHERE l.id = follow_up;
    PERFORM stint._finish(j, 'cancelled', d.worker);
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('cancel', j.queue, follow_up, why, '{"answer": "cancelled"}');
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._cancel_follow_up IS
    'Cancels a follow-up that has not started. Returns whether it is now certain to have no effect.';
-- +goose StatementEnd

-- sql/functions/bulk/_cancel_many.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._cancel_many(ids bigint[], idle bigint[]) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    asked bigint[];
    due bigint[] := ARRAY(SELECT j.id FROM stint.jobs AS j WHERE j.id = ANY (idle) AND j.run_at <= clock_timestamp());
BEGIN
    IF idle <> '{}' THEN
        PERFORM stint._finish_many(idle, 'cancelled'), stint._note_unrun(due);
    END IF;
    asked := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids));
    INSERT INTO stint._cancellations (job_id) SELECT a.id FROM unnest(asked) AS a (id)
    WHERE (SELECT true FROM stint._cancellations AS c WHERE c.job_id = a.id LIMIT 1) IS NULL;
    RETURN (SELECT count(*) FROM (SELECT unnest(idle) UNION SELECT unnest(asked)) AS j);
END
$$;

COMMENT ON FUNCTION stint._cancel_many IS
    'Cancels the idle jobs, which the caller has locked with stint._lock_unleased, and asks the other live ones '
    'to stop. Returns how many there were of both.';
-- +goose StatementEnd

-- sql/functions/dead/_cause.sql
-- +goose StatementBegin
-- Addresses, UUIDs, prefixed ids and whatever holds a digit become #. A status code stays,
-- since a 503 and a 404 have different cures. It is set aside by hand, because a pattern
-- that looks behind is many times slower.
CREATE OR REPLACE FUNCTION stint._cause(error text) RETURNS text
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE
SET standard_conforming_strings = on -- The body is parsed in the caller's session.
AS $$
DECLARE
    line text COLLATE "C" := split_part(left(error, 1000), E'\n', 1);
    code text := coalesce(substring(line FROM '(?i)(?:status|code|http):? \d{3}\M|exit status \d+|sqlstate \w{5}'), '');
    ids constant text := '[\w.+-]+@[\w-]+(?:\.[\w-]+)+'
                     || '|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}'
                     || '|\m[a-z]{2,5}_[a-z0-9]{14,}'
                     || '|\w*\d\w*(?:[.:-]\w*\d\w*)*';
BEGIN
    line := left(replace(regexp_replace(replace(line, code, E'\n'), ids, '#', 'gi'), E'\n', code), 200);
    -- An empty cause could not be selected: in a filter it means any.
    RETURN coalesce(nullif(line, ''), '(no message)');
END
$$;

COMMENT ON FUNCTION stint._cause IS
    'The first line of an error without its ids, so that errors with one cause are equal.';
-- +goose StatementEnd

-- sql/functions/wait/_check_blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_blockers(unknown bigint, debounced bigint, queues text[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    forgetful text := (SELECT min(q.name) FROM stint.queues AS q WHERE q.name = ANY (queues) AND q.keep_finished = '0');
BEGIN
    IF unknown IS NOT NULL THEN
        RAISE EXCEPTION 'there is no job % to wait for', unknown USING ERRCODE = 'ST404',
            HINT = 'It was never committed, or it finished and retention has removed it. '
                   'Enqueue a job in the same transaction as its blockers, or within their queues'' keep_finished.';
    ELSIF debounced IS NOT NULL THEN
        RAISE EXCEPTION 'job % cannot be waited for, since it has a debounce key', debounced USING ERRCODE = 'ST400',
            HINT = 'A newer job may take its place. Let its handler enqueue what comes next.';
    ELSIF forgetful IS NOT NULL THEN
        RAISE EXCEPTION 'jobs of queue "%" cannot be waited for, since it keeps no history', forgetful
            USING ERRCODE = 'ST400', HINT = 'Raise its keep_finished above zero with stint.configure_queue.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_blockers IS
    'Raises if a blocker is unknown, has a debounce key, or is in one of these queues and that keeps no history.';
-- +goose StatementEnd

-- sql/functions/enqueue/_check_casts.sql
-- +goose StatementBegin
-- Makes the casts of stint._items one at a time. It is slow, and runs only once one has failed.
CREATE OR REPLACE FUNCTION stint._check_casts(jobs jsonb) RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    n bigint;
    field text;
    given text;
BEGIN
    FOR n, field, given IN
        SELECT e.n, f.name, e.item ->> f.name
        FROM jsonb_array_elements(jobs) WITH ORDINALITY AS e (item, n),
             unnest('{run_at,delay,priority,max_attempts}'::text[]) AS f (name)
        WHERE e.item ->> f.name IS NOT NULL ORDER BY e.n
    LOOP
        CASE field
            WHEN 'run_at' THEN PERFORM given::timestamptz;
            WHEN 'delay' THEN PERFORM now() + given::interval;
            ELSE PERFORM trim_scale(given::numeric)::text::integer;
        END CASE;
        IF field = 'run_at' AND NOT stint._is_time(given) OR field = 'delay' AND NOT stint._is_duration(given) THEN
            RAISE data_exception;
        END IF;
    END LOOP;
EXCEPTION WHEN data_exception THEN
    RAISE EXCEPTION 'job %: % cannot be "%"', n, field, left(given, 64) USING ERRCODE = 'ST400', HINT = CASE field
        WHEN 'run_at' THEN 'Give a time with its zone, such as "2030-01-31T09:00:00Z" or "2030-01-31 09:00+01:00".'
        WHEN 'delay' THEN 'Give an interval with a unit for each number, such as "5 minutes" or "1.5 hours".'
        WHEN 'priority' THEN 'Give a whole number from -100 to 100.'
        ELSE 'Give a whole number, such as 5.' END;
END
$$;

COMMENT ON FUNCTION stint._check_casts IS
    'Raises, naming the job and the field, if the argument of stint.enqueue_many has a malformed time or number.';
-- +goose StatementEnd

-- sql/functions/flow/_check_children.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_children(flow_id bigint, ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    line bigint[] := ARRAY(
        WITH RECURSIVE ancestors (id) AS (
            SELECT flow_id
            UNION SELECT c.flow_id FROM ancestors AS a JOIN stint._children AS c ON c.child_id = a.id)
        TABLE ancestors);
    fault record;
BEGIN
    SELECT j.id, CASE WHEN j.debounce_key IS NOT NULL THEN 'has a debounce key, so that a newer job could replace it'
                      ELSE 'would wait for its own flow, by its ordering key or as a blocker' END AS why
    INTO fault FROM stint._live_jobs AS j
    WHERE j.id = ANY (ids) AND (
        j.debounce_key IS NOT NULL
        OR EXISTS (SELECT FROM stint._blockers AS b WHERE b.job_id = j.id AND b.blocker_id = ANY (line))
        OR (j.queue, j.ordering_key) IN (SELECT f.queue, f.ordering_key FROM stint._live_jobs AS f
                                         WHERE f.id = ANY (line)))
    LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'step "%": its child %; leave that option out', (
            SELECT s.name FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
            WHERE c.child_id = fault.id), fault.why USING ERRCODE = 'ST400';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_children IS 'Raises if one of these new children could never answer its flow.';
-- +goose StatementEnd

-- sql/functions/limits/_check_depth.sql
-- +goose StatementBegin
-- Counting at every enqueue is slow, and a shared counter would make producers wait for
-- one another. But ids come from one sequence, so the last count plus the ids drawn since
-- bounds the depth, and a new count is needed only when that bound is 10 % over the limit.
CREATE OR REPLACE FUNCTION stint._check_depth(queue text, newest_id bigint) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    max_depth integer;
    depth bigint;
BEGIN
    SELECT q.max_depth INTO max_depth FROM stint.queues AS q
    WHERE q.name = queue AND q.max_depth IS NOT NULL AND (
        SELECT d.depth < q.max_depth AND newest_id > d.as_of_id
               AND d.depth + (newest_id - d.as_of_id) - q.max_depth <= q.max_depth / 10
        FROM stint._depths AS d WHERE d.queue = queue ORDER BY d.as_of_id DESC LIMIT 1) IS NOT TRUE;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    depth := stint._depth(queue, max_depth + 1::bigint);
    IF depth > max_depth THEN
        RAISE EXCEPTION 'queue "%" is full: its max_depth is %', queue, max_depth USING ERRCODE = 'ST429',
            HINT = 'Try again once workers have caught up, or raise max_depth with stint.configure_queue.';
    END IF;
    -- A count as of an id that is yet to be drawn is from before the sequence went back, and bounds nothing.
    DELETE FROM stint._depths AS d WHERE d.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._depths AS l
        WHERE l.queue = queue AND l.as_of_id >= newest_id
          AND (l.as_of_id = newest_id OR l.as_of_id > pg_sequence_last_value('stint._job_ids'))
        FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._depths (queue, as_of_id, depth) VALUES (queue, newest_id, depth);
END
$$;

COMMENT ON FUNCTION stint._check_depth IS
    'Raises if the jobs just inserted, up to newest_id, put their queue past its max_depth.';
-- +goose StatementEnd

-- sql/functions/flow/_check_flow.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_flow(flow_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT * INTO j FROM stint._waiting_jobs AS w WHERE w.id = flow_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = flow_id);
    ELSIF j._extras ? 'undoing' THEN
        RETURN stint._advance_undo(j);
    END IF;
    PERFORM stint._release_flows(ARRAY[flow_id]);
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._check_flow IS
    'Releases a flow if its wait is over, or takes its undo further. Returns false if a lock was in the way.';
-- +goose StatementEnd

-- sql/functions/enqueue/_check_holder.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_holder(holder bigint, named_tenant text) RETURNS void
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
BEGIN
    IF named_tenant IS NOT NULL THEN
        IF named_tenant <> (
            SELECT stint._named_tenant(j.tenant, j._extras) FROM stint._live_jobs AS j WHERE j.id = holder
            UNION ALL SELECT stint._named_tenant(d.tenant, d._extras) FROM stint.dead_letters AS d WHERE d.id = holder
            UNION ALL SELECT stint._named_tenant(f.tenant, f._extras) FROM stint.finished_jobs AS f WHERE f.id = holder
            UNION ALL SELECT o.tenant FROM stint._outcomes AS o WHERE o.job_id = holder AND NOT o.inherited_tenant
            LIMIT 1)
        THEN
            PERFORM stint._refuse('other_tenant', format('job %s: ', holder));
        END IF;
    END IF;
    IF EXISTS (SELECT FROM stint._cancellations AS c JOIN stint._live_jobs AS j ON j.id = holder
               WHERE c.job_id = holder)
       OR EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = holder AND w._extras -> 'undoing' ? 'state') THEN
        PERFORM stint._refuse('key_cancelling', format('job %s: ', holder));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_holder IS
    'Raises if the job that has a key cannot stand for a repeat: it is another tenant''s, or is being cancelled.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._check_items;

-- sql/functions/enqueue/_check_items.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_items(jobs jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    example constant text := 'Pass something like ''[{"queue": "charges", "payload": {"order_id": 42}}]''.';
    bad record;
BEGIN
    IF jsonb_typeof(jobs) IS DISTINCT FROM 'array' THEN
        RAISE EXCEPTION 'jobs must be a JSON array' USING ERRCODE = 'ST400', HINT = example;
    ELSIF jsonb_array_length(jobs) > 100000 THEN
        RAISE EXCEPTION '% jobs are more than the 100,000 that one call takes', jsonb_array_length(jobs)
            USING ERRCODE = 'ST413', HINT = 'Make several calls in one transaction.';
    END IF;

    -- The block writes nothing, so it uses no subtransaction id.
    BEGIN
        SELECT min(f.n) FILTER (WHERE f.fault IS NOT NULL) AS n,
               (array_agg(f.fault) FILTER (WHERE f.fault IS NOT NULL))[1] AS fault, bool_or(f.special) AS mixed
        INTO bad FROM (
            SELECT i.n, CASE
                WHEN jsonb_typeof(i.item) <> 'object' THEN 'shape'
                WHEN i.item ->> 'run_at' IS NOT NULL AND i.item ->> 'delay' IS NOT NULL THEN 'delay'
                WHEN i.item ? 'run_at' AND NOT stint._is_time(i.item ->> 'run_at') THEN 'form'
                WHEN i.item ? 'delay' AND NOT stint._is_duration(i.item ->> 'delay') THEN 'form'
                ELSE stint._fault(i.queue, octet_length(i.payload::text), i.idempotency_key, i.run_at, i.priority,
                                  i.max_attempts, i.correlation_id, i.metadata, i.ordering_key,
                                  i.tenant, i.debounce_key)
                END AS fault,
                CASE WHEN jsonb_typeof(i.item) = 'object'
                     THEN num_nonnulls(i.debounce_key, i.options) > 0 END AS special
            FROM stint._items(jobs, now()) AS i OFFSET 0) AS f;
    EXCEPTION WHEN data_exception THEN
        PERFORM stint._check_casts(jobs);
        RAISE;
    END;

    IF bad.fault = 'shape' THEN
        RAISE EXCEPTION 'job %: not a JSON object', bad.n USING ERRCODE = 'ST400', HINT = example;
    ELSIF bad.fault = 'delay' THEN
        RAISE EXCEPTION 'job %: run_at and delay are both given', bad.n
            USING ERRCODE = 'ST400', HINT = 'Give one of them.';
    ELSIF bad.fault = 'form' THEN
        PERFORM stint._check_casts(jobs);
    ELSIF bad.fault IS NOT NULL THEN
        -- A misspelt field, which may be why the queue is missing, is the better thing to report.
        PERFORM stint._read_options(NULL, i.options - 'keep_earliest', format('job %s: ', bad.n))
        FROM stint._items(jsonb_build_array(jobs -> (bad.n::integer - 1)), now()) AS i WHERE i.options IS NOT NULL;
        PERFORM stint._refuse(bad.fault, format('job %s: ', bad.n));
    END IF;
    RETURN bad.mixed IS TRUE;
END
$$;

COMMENT ON FUNCTION stint._check_items IS
    'Raises, naming the job, if the argument of stint.enqueue_many breaks a rule. '
    'Returns whether any job has a debounce key or options, which stint._new_job goes on to check.';
-- +goose StatementEnd

-- sql/functions/end/_check_not_alone.sql
-- +goose StatementBegin
-- An acknowledgement in autocommit is apart from the job's writes, and guarantees nothing. SQL cannot ask whether
-- there was a BEGIN. But at the commit it can tell whether a statement of the caller's asked for that, and whether
-- the transaction has written anywhere else, as a function that does the whole job would.
CREATE OR REPLACE FUNCTION stint._check_not_alone() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF hashtext(current_query())::text <> current_setting('stint.acknowledged_in')
       OR current_query() ~* ';[[:space:]]*commit' THEN
        RETURN NULL;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_locks AS k JOIN pg_class AS c ON c.oid = k.relation
                   WHERE k.pid = pg_backend_pid() AND k.mode = 'RowExclusiveLock'
                     AND c.relnamespace <> 'stint'::regnamespace) THEN
        PERFORM stint._refuse('acknowledged_alone');
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._check_not_alone IS 'Refuses to commit a stint.acknowledge that ran alone, in autocommit.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.finished_jobs'::regclass AND tgname = 'not_alone') THEN
        CREATE CONSTRAINT TRIGGER not_alone AFTER UPDATE OF _lease_token ON stint.finished_jobs
        DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (current_setting('stint.acknowledged_in', true) <> '')
        EXECUTE FUNCTION stint._check_not_alone();
    END IF;
END
$$;
-- +goose StatementEnd

-- sql/functions/control/_check_reschedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_reschedule(run_at timestamptz, priority integer) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    fault text := stint._fault('any', 0, NULL, run_at, priority, NULL, NULL, NULL, NULL, NULL, NULL);
BEGIN
    IF run_at IS NULL AND priority IS NULL THEN
        RAISE EXCEPTION 'run_at and priority are both null, so nothing would change'
            USING ERRCODE = 'ST400', HINT = 'To run the job at once, pass run_at => now().';
    ELSIF fault = 'run_at' THEN
        RAISE EXCEPTION 'run_at must be in the years 1 to 9999'
            USING ERRCODE = 'ST400', HINT = 'To keep a job from ever running, cancel it.';
    ELSIF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_reschedule IS 'Raises unless a job can be given this time and priority.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._check_setting;

-- sql/functions/limits/_check_setting.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_setting(
    queue text, name text, value jsonb, relation regclass DEFAULT 'stint.queues'
) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    -- Each public column is a setting, and its type says what it takes.
    kinds constant jsonb := (
        SELECT jsonb_object_agg(a.attname, CASE WHEN a.attname = 'on_dead' THEN 'queue' ELSE t.kind END)
        FROM pg_attribute AS a
        JOIN (VALUES ('text'::regtype, 'name'), ('boolean', 'boolean'), ('interval', 'duration'),
                     ('double precision', 'rate'), ('integer', 'count')) AS t (type, kind) ON t.type = a.atttypid
        WHERE a.attrelid = relation AND a.attname !~ '^(_.*|name|queue|guarantee)$');
    kind text := kinds ->> name;
    type text := jsonb_typeof(value);
    given text := value #>> '{}';
    valid boolean;
BEGIN
    IF kind IS NULL THEN
        RAISE EXCEPTION 'unknown setting "%"', left(name, 64) USING ERRCODE = 'ST400',
            HINT = format('The settings are %s.',
                          (SELECT string_agg(k, ', ' ORDER BY k) FROM jsonb_object_keys(kinds) AS k));
    END IF;
    BEGIN
        valid := CASE
            WHEN type = 'null' THEN true
            WHEN kind = 'name' THEN type = 'string' AND octet_length(given) BETWEEN 1 AND 128
            WHEN kind = 'queue' THEN type = 'string' AND octet_length(given) BETWEEN 1 AND 128 AND given <> queue
            WHEN kind = 'boolean' THEN type = 'boolean'
            WHEN kind = 'duration' THEN
                type = 'string' AND stint._is_duration(given) AND given::interval BETWEEN '0' AND '1000 years'
            WHEN kind = 'rate' THEN type = 'number' AND given::double precision BETWEEN 1e-9 AND 1e9
            WHEN kind = 'count' THEN type = 'number' AND given::integer >= 1
        END;
    EXCEPTION WHEN data_exception THEN
        valid := false;
    END;
    IF NOT valid THEN
        RAISE EXCEPTION '% cannot be %', name, left(value::text, 64) USING ERRCODE = 'ST400',
            HINT = format('Give %s, or null to reset it.', CASE kind
                WHEN 'name' THEN 'a string of 1 to 128 bytes'
                WHEN 'queue' THEN 'the name of another queue'
                WHEN 'boolean' THEN 'true or false'
                WHEN 'duration' THEN 'a duration with its unit that is not negative, such as "36 hours" or "1.5 days"'
                WHEN 'rate' THEN 'a number of jobs a second above zero (to stop a queue, pause it)'
                WHEN 'count' THEN 'a whole number from 1 up'
            END);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_setting IS 'Raises unless a table has this setting, and it can take this value.';
-- +goose StatementEnd

-- sql/functions/enqueue/_check_topic.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_topic(topic text) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF topic IS NULL OR octet_length(topic) NOT BETWEEN 1 AND 128 THEN
        RAISE EXCEPTION 'a topic name must be 1 to 128 bytes'
            USING ERRCODE = 'ST400', HINT = 'Name the event, such as ''order.paid''.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_topic IS 'Raises unless a topic can have this name.';
-- +goose StatementEnd

-- sql/functions/schedules/_check_undeclared.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_undeclared(schedule text) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    -- An expiry further off than a lease comes from a clock that has since gone back.
    declarer text := (SELECT min(d.source) FROM stint._declarations AS d
                      WHERE schedule = ANY (d.names) AND d.stopped_at IS NULL
                        AND d.expires_at > now AND d.expires_at < now + interval '1 minute');
BEGIN
    IF declarer IS NOT NULL THEN
        RAISE EXCEPTION 'schedule "%" is declared by "%", which is running and would undo this', schedule, declarer
            USING ERRCODE = 'ST400', HINT = 'Change it there, or pause it.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_undeclared IS 'Raises if a running process declares the schedule.';
-- +goose StatementEnd

-- sql/functions/wait/_check_waiter.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._check_waiter(note stint._wait_notes) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    w stint._watches;
    seen record;
    alone boolean;
BEGIN
    SELECT * INTO j FROM stint._waiting_jobs AS l WHERE l.id = note.job_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stint._waiting_jobs AS l WHERE l.id = note.job_id);
    END IF;
    SELECT * INTO w FROM stint._watches AS l WHERE l.job_id = j.id AND l.part = note.part;
    IF NOT FOUND THEN
        RETURN true;
    END IF;

    IF note.blocker_id <> w.watched AND note.blocker_id = ANY (w.pending) THEN
        UPDATE stint._watches AS l SET pending = array_remove(l.pending, note.blocker_id)
        WHERE l.job_id = j.id AND l.part = w.part;
        RETURN true;
    END IF;

    seen := stint._read_pending(array_remove(w.pending, note.blocker_id), w.regardless);
    IF seen.cancels IS NOT NULL OR seen.lost IS NOT NULL THEN
        -- After a bad restore two jobs may share an id. Ending this one would then raise, and hold up the rest.
        IF (SELECT count(*) FROM stint.all_jobs AS a WHERE a.id = j.id) > 1 THEN
            RETURN false;
        END IF;
        DELETE FROM stint._waiting_jobs AS l WHERE l.id = j.id;
        PERFORM stint._fail_waiter(j, coalesce(seen.cancels, seen.lost), lost => seen.cancels IS NULL);
        RETURN true;
    END IF;

    alone := w.decisive OR NOT EXISTS (SELECT FROM stint._watches AS l WHERE l.job_id = j.id AND l.part <> w.part);
    IF seen.holding IS NULL AND alone THEN
        RETURN stint._release_waiters(ARRAY[j.id]) <> '{}';
    ELSIF seen.holding IS NULL THEN
        DELETE FROM stint._watches AS l WHERE l.job_id = j.id AND l.part = w.part;
        -- A worker whose snapshot still has this part must fail to lock the job, or neither would release it.
        UPDATE stint._waiting_jobs AS l SET _wakes = true WHERE l.id = j.id;
        RETURN true;
    END IF;

    -- Watching the middle one halves what is left, whether the rest end in ascending order or in descending.
    IF w.watched <> ALL (seen.holding) THEN
        w.watched := seen.holding[cardinality(seen.holding) / 2 + 1];
    END IF;
    UPDATE stint._watches AS l
    SET pending = seen.holding, watched = w.watched, decisive = alone AND cardinality(seen.holding) = 1
    WHERE l.job_id = j.id AND l.part = w.part AND l.pending <> seen.holding;
    RETURN stint._mark_blocker(w.watched);
END
$$;

COMMENT ON FUNCTION stint._check_waiter IS
    'Brings one part of a waiter''s blockers up to date, and releases or ends the waiter if that follows. '
    'Returns false if a lock was in the way.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._checkpoint;

-- sql/functions/claim/_checkpoint.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._checkpoint(job_id bigint, token bigint, progress jsonb, apart boolean DEFAULT false)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    IF apart THEN
        INSERT INTO stint._progress AS p (job_id, token, checkpoint)
        SELECT j.id, token, progress FROM stint.jobs AS j WHERE j.id = job_id AND j._lease_token = token
        ON CONFLICT ON CONSTRAINT _progress_pkey DO UPDATE
        SET token = excluded.token, checkpoint = progress, done = CASE WHEN p.token = token THEN p.done END;
    ELSE
        -- "began" tells stint._end_attempt which checkpoint this attempt started from.
        UPDATE stint.jobs AS j
        SET checkpoint = progress,
            _extras = CASE WHEN j._guarantee <> 'l' OR j._extras -> 'began' ->> 0 = token::text THEN j._extras
                           ELSE coalesce(j._extras, '{}') || jsonb_build_object(
                               'began', jsonb_build_array(token::text, md5(j.checkpoint::text))) END
        WHERE j.id = job_id AND j._lease_token = token;
    END IF;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._checkpoint IS
    'Stores a running job''s checkpoint, apart from its row if its handler has locked that. '
    'False if its lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/flow/_child_answers.sql
-- +goose StatementBegin
-- A page ends after 1,000 children, or about 8 MiB.
CREATE OR REPLACE FUNCTION stint._child_answers(of_flow bigint, of_step integer, after_n integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    page json[] := '{}';
    bytes bigint := 0;
    answer json;
BEGIN
    FOR answer IN
        SELECT json_build_object('result', c.result, 'failure', c.failure) FROM stint._children AS c
        WHERE c.flow_id = of_flow AND c.step = of_step AND c.n > after_n ORDER BY c.n LIMIT 1000
    LOOP
        page := page || answer;
        bytes := bytes + octet_length(answer::text);
        EXIT WHEN bytes > 8 << 20;
    END LOOP;
    RETURN array_to_json(page);
END
$$;

COMMENT ON FUNCTION stint._child_answers IS 'The next answers of a step''s children, in order. Access: worker.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._claim;

-- sql/functions/claim/_claim.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._claim_plain;

-- sql/functions/claim/_claim_plain.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/claim/_claimable.sql
-- +goose StatementBegin
-- A job with two or more crashes is a suspect, of which a worker runs one at a time; see stint._sift.
--
-- worker_version is the schema version that the worker was built for. Up to version 2 a worker knows no options. It
-- also derives the outbound key itself, from any idempotency key, and would send the wrong one. Such jobs are left
-- for newer workers.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._claimable(j stint.jobs, take_suspect boolean, worker_version integer) RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT (j.crashes < 2 OR take_suspect)
       AND (worker_version > 2 OR j.options IS NULL AND j._extras -> 'outbound_key' IS NULL
                              AND (j.idempotency_key IS NULL OR j._extras -> 'outbound_by_key' IS NOT NULL))
       AND (j.debounce_key IS NULL OR NOT stint._behind_rival(j.id, j.queue, j.debounce_key, j._extras, j.tenant))
$$;

COMMENT ON FUNCTION stint._claimable IS 'Whether a claim may take a job that is due.';
-- +goose StatementEnd

-- sql/functions/tenants/_close_breakers.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._close_breakers(succeeded bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF (SELECT true FROM stint._failures AS f ORDER BY f.queue LIMIT 1) THEN
        DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint.finished_jobs AS j, LATERAL (
                SELECT l.ctid FROM stint._failures AS l
                WHERE l.queue = j.queue AND l.tenant = coalesce(j.tenant, '') FOR UPDATE SKIP LOCKED) AS l
            WHERE j.id = ANY (succeeded)));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._close_breakers IS 'Forgets the failures of the tenants of jobs that have succeeded.';
-- +goose StatementEnd

-- sql/functions/forms/_confirm_bulk.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._confirm_bulk(run_id bigint, of_action text, new_note text, run_at timestamptz)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE stint.bulk_runs AS r
    SET note = new_note,
        options = CASE r.action WHEN 'reschedule' THEN
            (stint._read_bulk(r.action, r.filter, jsonb_build_object('run_at', coalesce(run_at, now())))).options
            ELSE r.options END
    WHERE r.id = run_id AND r.action = of_action AND r.started_at IS NULL;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._confirm_bulk IS
    'Gives a plan that has not started what its form asks for, or returns false. Access: operator.';
-- +goose StatementEnd

-- sql/functions/inspect/_count_dead.sql
-- +goose StatementBegin
-- Bounded in the same way as stint._count_live.
CREATE OR REPLACE FUNCTION stint._count_dead()
RETURNS TABLE (queue text, dead bigint, holds_line boolean, estimated boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    share double precision := stint._sample_share('stint.dead_letters');
    names text[];
    most integer;
BEGIN
    names := ARRAY(
        WITH RECURSIVE found AS (
            (SELECT d.queue FROM stint.dead_letters AS d ORDER BY d.queue LIMIT 1)
            UNION ALL
            SELECT (SELECT d.queue FROM stint.dead_letters AS d WHERE d.queue > f.queue ORDER BY d.queue LIMIT 1)
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue IS NOT NULL);
    SELECT greatest(100, 100000 / greatest(count(*), 1)) INTO most FROM unnest(names) AS n
    WHERE (SELECT true FROM stint.dead_letters AS d WHERE d.queue = n OFFSET 100 LIMIT 1);

    RETURN QUERY
    WITH counted AS MATERIALIZED (
        SELECT n.queue,
               (SELECT count(*)
                FROM (SELECT FROM stint.dead_letters AS d WHERE d.queue = n.queue LIMIT most + 1) AS d) AS dead
        FROM unnest(names) AS n (queue)
    ), sampled AS MATERIALIZED (
        SELECT d.queue, count(*) / share AS dead
        FROM stint.dead_letters AS d TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE EXISTS (SELECT FROM counted AS c WHERE c.dead > most)
        GROUP BY d.queue
    )
    SELECT c.queue, greatest(c.dead, CASE WHEN c.dead > most THEN s.dead END)::bigint,
           coalesce((SELECT true FROM stint.dead_letters AS d WHERE d.queue = c.queue AND d.holds_line
                     ORDER BY d.ordering_key LIMIT 1), false),
           c.dead > most AND share < 1
    FROM counted AS c LEFT JOIN sampled AS s ON s.queue = c.queue;
END
$$;

COMMENT ON FUNCTION stint._count_dead IS
    'Counts or estimates each queue''s dead letters, for stint.queue_status. Access: reader.';
-- +goose StatementEnd

-- sql/functions/tenants/_count_failure.sql
-- +goose StatementBegin
-- A claim marks the jobs of a tenant that has failures, and their success forgets those: see stint._close_breakers.
-- Other jobs' acknowledgements know nothing of breakers. So before one opens, the queue's latest history is searched
-- for a job that was claimed before the first failure, and has succeeded since.
CREATE OR REPLACE FUNCTION stint._count_failure(j stint.jobs, verdict jsonb) RETURNS jsonb
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    of_tenant text := coalesce(j.tenant, '');
    reason text := coalesce(verdict ->> 'reason', 'exhausted');
    settings stint.queues;
    failed bigint[];
    times timestamptz[];
    succeeded_at timestamptz;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = j.queue;
    -- The other endings say nothing about whether the tenant's jobs can be done.
    IF settings.break_after IS NULL OR verdict ? 'discard' OR reason NOT IN ('exhausted', 'outcome_unknown') THEN
        RETURN verdict;
    END IF;

    SELECT array_agg(f.job_id ORDER BY f.id), array_agg(f.at ORDER BY f.id) INTO failed, times
    FROM stint._failures AS f WHERE f.queue = j.queue AND f.tenant = of_tenant;
    IF times[settings.break_after] IS NULL AND (j.id = ANY (failed)) IS NOT TRUE THEN
        INSERT INTO stint._failures AS f (job_id, queue, tenant) VALUES (j.id, j.queue, of_tenant)
        RETURNING times || f.at INTO times;
        SELECT h.finished_at INTO succeeded_at
        FROM (SELECT f.finished_at, f.state, f.tenant FROM stint.finished_jobs AS f
              WHERE cardinality(times) = settings.break_after AND f.queue = j.queue AND f.finished_at > times[1]
              ORDER BY f.finished_at DESC LIMIT 5000) AS h
        WHERE h.state = 'succeeded' AND coalesce(h.tenant, '') = of_tenant LIMIT 1;
        IF FOUND THEN
            DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
                SELECT l.ctid FROM stint._failures AS l
                WHERE l.queue = j.queue AND l.tenant = of_tenant AND l.at < succeeded_at FOR UPDATE SKIP LOCKED));
            RETURN verdict;
        END IF;
    END IF;
    -- The delay puts the job behind the tenant's others, so that a different one is tried next.
    RETURN CASE WHEN reason = 'exhausted' AND clock_timestamp() < times[settings.break_after] + settings.break_grace
                THEN '{"delay_us": 1000000}' || (verdict - '{charge, reason}'::text[]) ELSE verdict END;
END
$$;

COMMENT ON FUNCTION stint._count_failure IS
    'Counts a failure toward its tenant''s breaker. Returns the verdict, uncharged if the breaker is open.';
-- +goose StatementEnd

-- sql/functions/inspect/_count_live.sql
-- +goose StatementBegin
-- Reads a bounded number of rows, however many jobs there are. Each queue's jobs are counted along
-- four index ranges, so that a million scheduled jobs leave the count of five ready ones
-- exact. Where a range is longer than the bound, a sample of the table's pages gives an estimate.
--
-- A job is due from its run_at, or from its enqueue if that was later.
CREATE OR REPLACE FUNCTION stint._count_live(now timestamptz, since timestamptz)
RETURNS TABLE (
    queue text, ready bigint, in_line bigint, scheduled bigint, running bigint, arrived bigint,
    oldest_due_at timestamptz, largest_payload integer, suspect_ids bigint[], estimated text[]
)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    share double precision := stint._sample_share('stint.jobs');
    names text[];
    most integer;
BEGIN
    names := ARRAY(
        WITH RECURSIVE found AS (
            (SELECT j.queue FROM stint.jobs AS j WHERE NOT j._parked ORDER BY j.queue LIMIT 1)
            UNION ALL
            SELECT (SELECT j.queue FROM stint.jobs AS j
                    WHERE NOT j._parked AND j.queue > f.queue ORDER BY j.queue LIMIT 1)
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue IS NOT NULL
        UNION
        SELECT q.name FROM stint.queues AS q);
    -- The queues that are not short share one allowance of rows.
    SELECT greatest(100, 20000 / greatest(count(*), 2)) INTO most FROM unnest(names) AS n
    WHERE (SELECT true FROM stint.jobs AS j WHERE j.queue = n AND NOT j._parked OFFSET 100 LIMIT 1)
       OR (SELECT true FROM stint.jobs AS j WHERE j.queue = n AND j.ordering_key IS NOT NULL OFFSET 100 LIMIT 1);

    RETURN QUERY
    WITH counted AS MATERIALIZED (
        SELECT n.queue, due.jobs AS due, due.running, due.jobs > most AS more_due,
               future.jobs AS scheduled, future.jobs > most AS more_scheduled,
               greatest(due.arrived, recent.arrived) + lines.arrived AS arrived,
               greatest(due.arrived, recent.jobs, lines.jobs) > most AS more_arrived,
               lines.parked, lines.jobs > most AS more_parked,
               least(due.oldest, heads.oldest, lines.oldest) AS oldest,
               greatest(due.bytes, future.bytes, recent.bytes, lines.bytes) AS bytes,
               due.suspects || future.suspects || lines.suspects AS suspects
        FROM unnest(names) AS n (queue), stint._lanes(n.queue) AS l (lanes),
        LATERAL (
            SELECT count(*) AS jobs, count(j.leased_until) AS running, max(j._bytes) AS bytes,
                   count(*) FILTER (WHERE j.attempts = 0 AND j.due_at >= since) AS arrived,
                   min(j.due_at) FILTER (WHERE j.leased_until IS NULL) AS oldest,
                   array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j.leased_until, j._bytes, j.attempts,
                         greatest(j.run_at, j.created_at) AS due_at
                  FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j._lane = ANY (l.lanes) AND j.run_at <= now AND NOT j._parked
                  LIMIT most + 1) AS j) AS due,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j._bytes FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j._lane = ANY (l.lanes) AND j.run_at > now AND NOT j._parked
                  LIMIT most + 1) AS j) AS future,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, count(*) FILTER (WHERE j.attempts = 0) AS arrived
            FROM (SELECT j._bytes, j.attempts FROM stint.jobs AS j
                  WHERE due.jobs > most AND due.arrived <= most
                    AND j.queue = n.queue AND j._lane = ANY (l.lanes)
                    AND j.run_at BETWEEN since AND now AND NOT j._parked
                  LIMIT most + 1) AS j) AS recent,
        LATERAL (
            SELECT count(*) AS jobs, max(j._bytes) AS bytes, count(*) FILTER (WHERE j._parked) AS parked,
                   count(*) FILTER (WHERE j._parked AND j.attempts = 0 AND j.due_at >= since) AS arrived,
                   min(j.due_at) FILTER (WHERE j._parked) AS oldest,
                   array_agg(j.id) FILTER (WHERE j._parked AND j.crashes > 1) AS suspects
            FROM (SELECT j.id, j.crashes, j._parked, j._bytes, j.attempts, greatest(j.run_at, j.created_at) AS due_at
                  FROM stint.jobs AS j
                  WHERE j.queue = n.queue AND j.ordering_key IS NOT NULL LIMIT most + 1) AS j) AS lines,
        LATERAL (
            SELECT min((SELECT greatest(j.run_at, j.created_at) FROM stint.jobs AS j
                        WHERE j.queue = n.queue AND j._lane = lane AND j.run_at <= now
                          AND NOT j._parked AND j.leased_until IS NULL
                        ORDER BY j.run_at LIMIT 1)) AS oldest
            FROM unnest(l.lanes) AS lane WHERE due.jobs > most) AS heads
    ), sampled AS MATERIALIZED (
        -- The same pages each time: they stay in the cache, and an estimate moves only when the jobs do.
        SELECT j.queue, count(*) FILTER (WHERE j.run_at <= now AND NOT j._parked) / share AS due,
               count(*) FILTER (WHERE j.run_at > now AND NOT j._parked) / share AS scheduled,
               count(*) FILTER (WHERE j._parked) / share AS parked, count(j.leased_until) AS running,
               count(*) FILTER (WHERE j.attempts = 0 AND j.run_at <= now AND greatest(j.run_at, j.created_at) >= since)
                   / share AS arrived,
               min(greatest(j.run_at, j.created_at))
                   FILTER (WHERE j.run_at <= now AND j.leased_until IS NULL) AS oldest,
               max(j._bytes) AS bytes, array_agg(j.id) FILTER (WHERE j.crashes > 1) AS suspects
        FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
        WHERE EXISTS (SELECT FROM counted AS c WHERE c.more_due OR c.more_scheduled OR c.more_parked)
        GROUP BY j.queue
    )
    SELECT c.queue, greatest(e.due - e.running, 0) + e.parked, e.parked, e.scheduled, e.running, e.arrived,
           least(c.oldest, s.oldest), greatest(c.bytes, s.bytes),
           ARRAY(SELECT unnest(c.suspects) UNION SELECT unnest(s.suspects) ORDER BY 1),
           CASE WHEN share = 1 THEN '{}' ELSE array_remove(ARRAY[
               CASE WHEN c.more_due OR c.more_parked THEN 'ready' END, CASE WHEN c.more_parked THEN 'in_line' END,
               CASE WHEN c.more_scheduled THEN 'scheduled' END, CASE WHEN c.more_due THEN 'running' END,
               CASE WHEN c.more_arrived THEN 'in_per_minute' END,
               -- Suspects are too few to estimate. The count is of those that were read.
               CASE WHEN (c.more_due OR c.more_scheduled OR c.more_parked)
                    AND coalesce(c.suspects, s.suspects) IS NOT NULL
                    THEN 'suspects' END], NULL) END
    FROM counted AS c
    LEFT JOIN sampled AS s ON s.queue = c.queue,
    LATERAL (
        SELECT greatest(c.due, CASE WHEN c.more_due THEN s.due END)::bigint AS due,
               greatest(c.scheduled, CASE WHEN c.more_scheduled THEN s.scheduled END)::bigint AS scheduled,
               greatest(c.parked, CASE WHEN c.more_parked THEN s.parked END)::bigint AS parked,
               greatest(c.arrived, CASE WHEN c.more_arrived OR share = 1 THEN s.arrived END)::bigint AS arrived,
               -- Leases are too few to sample. Most are at the head of a lane, and workers report the rest.
               greatest(c.running, s.running, CASE WHEN c.more_due AND share < 1 THEN (
                   SELECT sum((w.running -> c.queue)::integer) FROM stint.workers AS w
                   WHERE w.expires_at > now) END) AS running) AS e;
END
$$;

COMMENT ON FUNCTION stint._count_live IS
    'Counts or estimates each queue''s live jobs, for stint.queue_status. Access: reader.';
-- +goose StatementEnd

-- sql/functions/inspect/_count_waiting.sql
-- +goose StatementBegin
-- Bounded in the same way as stint._count_live.
CREATE OR REPLACE FUNCTION stint._count_waiting() RETURNS TABLE (queue text, waiting bigint, estimated boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    share double precision := stint._sample_share('stint._waiting_jobs');
    allowance integer := 10000;
    sampled jsonb;
BEGIN
    queue := '';
    LOOP
        queue := (SELECT min(w.queue) FROM stint._waiting_jobs AS w WHERE w.queue > queue);
        EXIT WHEN queue IS NULL;
        waiting := (SELECT count(*)
                    FROM (SELECT FROM stint._waiting_jobs AS w WHERE w.queue = queue LIMIT allowance + 1) AS w);
        estimated := waiting > allowance AND share < 1;
        IF waiting > allowance THEN
            sampled := coalesce(sampled, (
                SELECT jsonb_object_agg(s.queue, s.jobs) FROM (
                    SELECT w.queue, count(*) AS jobs
                    FROM stint._waiting_jobs AS w TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
                    GROUP BY w.queue) AS s), '{}');
            waiting := greatest(waiting, (sampled -> queue)::bigint / share);
        END IF;
        allowance := greatest(allowance - least(waiting, allowance / 2), 100);
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._count_waiting IS
    'Counts or estimates each queue''s waiting jobs, for stint.queue_status. Access: reader.';
-- +goose StatementEnd

-- sql/functions/repair/_damage.sql
-- +goose StatementBegin
-- What a restore, a schema-only dump, a cut-over by logical replication or a move to Citus leaves wrong.
-- Only a thorough look reports what does no harm yet.
CREATE OR REPLACE FUNCTION stint._damage(thorough boolean) RETURNS TABLE (kind text, detail text)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET max_parallel_workers_per_gather = 0
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT 'grants', 'the functions are open to PUBLIC'
    WHERE EXISTS (SELECT FROM pg_proc AS p
                  WHERE p.pronamespace = 'stint'::regnamespace AND has_function_privilege('public', p.oid, 'EXECUTE'))
    UNION ALL
    (SELECT 'grants', format('role "%s" lacks privileges that stint.grant_access gave it', pg_get_userbyid(g.role_id))
     FROM stint._due_grants() AS g WHERE NOT g.held GROUP BY g.role_id ORDER BY 2)
    UNION ALL
    (SELECT DISTINCT 'grants', format('role "%s" was renamed, dropped or restored since it was recorded', g.recorded_as)
     FROM stint._grantees() AS g WHERE thorough AND g.stale ORDER BY 2)
    UNION ALL
    SELECT 'ids', format('the sequence %s is at %s, and id %s is in use', s.sequence, s.next_id, s.highest)
    FROM stint._sequences_behind() AS s
    UNION ALL
    SELECT 'ids', format('some ids belong to two jobs, such as %s', min(r.id))
    FROM stint._reused_ids(CASE WHEN thorough THEN 10000 ELSE 500 END) AS r (id) HAVING count(*) > 0
    UNION ALL
    SELECT 'data', 'max_depth is not enforced, since the sequence stint._depth_limited was not copied'
    WHERE pg_sequence_last_value('stint._depth_limited') IS NULL
      AND EXISTS (SELECT FROM stint.queues AS q WHERE q.max_depth IS NOT NULL)
    UNION ALL
    SELECT 'data', 'the schema was loaded without the rows that it starts with'
    WHERE NOT EXISTS (SELECT FROM stint._chores AS c WHERE c.name = 'rescue')
    UNION ALL
    SELECT 'citus', 'Citus has not been told to commit a write to one shard together with its job'
    WHERE stint._lacks_two_phase();
END
$$;

COMMENT ON FUNCTION stint._damage IS 'What stint._repair would put right. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/inspect/_dead_blockers.sql
-- +goose StatementBegin
-- Either table may be large, so the search skips along the ids of dead letters and of blockers in turn. It takes a
-- bounded number of steps, and reads a bounded number of waiters.
CREATE OR REPLACE FUNCTION stint._dead_blockers(most integer)
RETURNS TABLE (id bigint, queue text, holds bigint, holds_more boolean)
LANGUAGE plpgsql STABLE SECURITY DEFINER ROWS 10
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    allowance integer := 10000;
    edges bigint;
BEGIN
    id := 0;
    FOR step IN 1 .. 5000 LOOP
        SELECT d.id, d.queue INTO id, queue FROM stint.dead_letters AS d
        WHERE d.id >= (SELECT min(e.blocker_id) FROM stint._blockers AS e WHERE e.blocker_id > id)
        ORDER BY d.id LIMIT 1;
        EXIT WHEN NOT FOUND OR most = 0;

        -- What waits for a held job is held too.
        WITH RECURSIVE reached (job_id, held) AS (
            SELECT p.job_id, p.part IS NOT NULL AND NOT p.regardless
            FROM stint._pending_blockers AS p WHERE p.blocker_id = id
            UNION
            SELECT p.job_id, p.part IS NOT NULL FROM reached AS r,
            LATERAL (SELECT * FROM stint._pending_blockers AS l WHERE l.blocker_id = r.job_id OFFSET 0) AS p
            WHERE r.held
        )
        SELECT count(*) FILTER (WHERE r.held), count(*) INTO holds, edges
        FROM (SELECT * FROM reached LIMIT allowance) AS r;
        holds_more := edges = allowance;
        allowance := greatest(allowance - edges, 20);
        CONTINUE WHEN holds = 0;
        most := most - 1;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._dead_blockers IS
    'The first dead letters that jobs wait for, and how many each holds, directly or not. Access: reader.';
-- +goose StatementEnd

-- sql/functions/dead/_dead_causes.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._dead_causes(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(c), '[]') FROM (
            SELECT d.queue, d.reason, d._cause AS cause, count(*) AS count,
                   min(d.died_at) AS oldest, max(d.died_at) AS newest, min(d.id) AS example_id
            FROM stint._dead_matching(filter) AS d
            GROUP BY 1, 2, 3 ORDER BY count(*) DESC, min(d.id) LIMIT most) AS c);
END
$$;

COMMENT ON FUNCTION stint._dead_causes IS
    'The dead letters that a filter selects, grouped by queue, reason and cause, largest group first. Access: reader.';
-- +goose StatementEnd

-- sql/functions/dead/_dead_matching.sql
-- +goose StatementBegin
-- The filter is {ids, queue, reason, error, cause, correlation_id, since, until, after}.
-- No SET clause, so that the planner inlines it and drops what is not asked.
CREATE OR REPLACE FUNCTION stint._dead_matching(filter jsonb) RETURNS SETOF stint.dead_letters
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.dead_letters AS d
    WHERE (NOT filter ? 'ids' OR d.id = ANY (ARRAY(SELECT jsonb_array_elements(filter -> 'ids')::bigint)))
      AND (NOT filter ? 'after' OR d.id > (filter -> 'after')::bigint)
      AND (NOT filter ? 'queue' OR d.queue = filter ->> 'queue')
      AND (NOT filter ? 'reason' OR d.reason = filter ->> 'reason')
      AND (NOT filter ? 'correlation_id' OR d.correlation_id = filter ->> 'correlation_id')
      AND (NOT filter ? 'since' OR d.died_at >= (SELECT (filter ->> 'since')::timestamptz))
      AND (NOT filter ? 'until' OR d.died_at <= (SELECT (filter ->> 'until')::timestamptz))
      AND (NOT filter ? 'error' OR strpos(lower(d.last_error), lower(filter ->> 'error')) > 0)
      AND (NOT filter ? 'cause' OR d._cause = filter ->> 'cause')
$$;

COMMENT ON FUNCTION stint._dead_matching IS 'The dead letters that a filter selects.';
-- +goose StatementEnd

-- sql/functions/dead/_dead_page.sql
-- +goose StatementBegin
-- Without sorting, each page resumes in the primary key, and all pages together read the table once.
CREATE OR REPLACE FUNCTION stint._dead_page(filter jsonb, most integer) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    page text[] := '{}';
    bytes integer := 0;
    letter text;
BEGIN
    FOR letter IN
        SELECT to_json(l) FROM (
            SELECT d.*, 'dead' AS state, d.died_at AS finished_at
            FROM stint._dead_matching(filter) AS d ORDER BY d.id LIMIT most) AS l
    LOOP
        IF octet_length(letter) > 2 * 9900 THEN
            letter := stint._decodable(letter::jsonb);
        END IF;
        page := array_append(page, letter);
        bytes := bytes + octet_length(letter);
        EXIT WHEN bytes >= 4194304;
    END LOOP;
    RETURN '[' || array_to_string(page, ',') || ']';
END
$$;

COMMENT ON FUNCTION stint._dead_page IS
    'The first dead letters that a filter selects, by id, as a JSON array with the columns of stint.all_jobs. '
    'It stops early at 4 MiB. Access: reader.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._dead_scope;

-- sql/functions/dead/_dead_scope.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._dead_scope(
    filter jsonb, most integer, force boolean, for_replay boolean DEFAULT false
) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (
        WITH letters AS MATERIALIZED (
            SELECT d.id, d.queue, d.reason, d.died_at, stint._needs_force(d.reason) AS in_doubt,
                   stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason) AS may_have_sent,
                   stint._replay_conflicts(d.id, d.queue, d.ordering_key, d.debounce_key, d._extras, d._tracked)
                       AS conflicts
            FROM stint._dead_matching(filter) AS d WHERE NOT (for_replay AND d.reason = 'undone')
        ), matching AS NOT MATERIALIZED (
            SELECT l.*, force OR NOT (l.in_doubt OR for_replay AND l.conflicts <> '{}') AS allowed FROM letters AS l
        ), taken AS MATERIALIZED (
            SELECT * FROM matching AS m WHERE m.allowed ORDER BY m.id LIMIT most
        ), groups AS (
            SELECT t.queue, t.reason, count(*) AS count, count(*) FILTER (WHERE t.may_have_sent) AS possible_duplicates,
                   min(t.died_at) AS oldest, max(t.died_at) AS newest, q.guarantee, q.paused,
                   (SELECT count(*) FROM stint.workers AS w
                    WHERE t.queue = ANY (w.queues) AND w.expires_at > clock_timestamp()) AS workers,
                   json_build_object(
                       'followed_up', count(*) FILTER (WHERE 'followed_up' = ANY (t.conflicts)),
                       'overtaken', count(*) FILTER (WHERE 'overtaken' = ANY (t.conflicts)),
                       'superseded', count(*) FILTER (WHERE 'superseded' = ANY (t.conflicts)),
                       'untracked', count(*) FILTER (WHERE 'untracked' = ANY (t.conflicts))) AS conflicts
            FROM taken AS t LEFT JOIN stint.queues AS q ON q.name = t.queue
            GROUP BY t.queue, t.reason, q.guarantee, q.paused
        )
        SELECT json_build_object(
            'ids', (SELECT json_agg(t.id ORDER BY t.id) FROM taken AS t),
            'count', (SELECT count(*) FROM taken),
            'left_out', (SELECT count(*) FROM matching AS m WHERE NOT m.allowed),
            'left_out_in_doubt', (SELECT count(*) FROM matching AS m WHERE NOT m.allowed AND m.in_doubt),
            'left_out_conflicts', (
                SELECT json_object_agg(c.name, c.count)
                FROM (SELECT name, count(*) FROM matching AS m, unnest(m.conflicts) AS name
                      WHERE for_replay AND NOT m.allowed GROUP BY 1) AS c),
            'over_limit', (SELECT count(*) FROM matching AS m WHERE m.allowed) - (SELECT count(*) FROM taken),
            'newest', (SELECT max(g.newest) FROM groups AS g),
            'groups', (SELECT coalesce(json_agg(g ORDER BY g.queue, g.reason), '[]') FROM groups AS g)));
END
$$;

COMMENT ON FUNCTION stint._dead_scope IS
    'The ids that a replay or discard of a filter would take, and what they are, from one snapshot. Access: reader.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._debounce;

-- sql/functions/enqueue/_debounce.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._debounce(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    named_tenant text := stint._named_tenant(j.tenant, j._extras);
    inserted boolean;
    other bigint;
BEGIN
    j._open_debounce := stint._debounce_slot(j.debounce_key, topic);
    IF topic IS NOT NULL THEN
        j._extras := coalesce(j._extras, '{}') || jsonb_build_object('topic', topic);
        -- A job that was published before keys were per topic is under the bare key.
        UPDATE stint.jobs AS l
        SET _open_debounce = j._open_debounce, _extras = l._extras || jsonb_build_object('topic', topic)
        WHERE l.queue = j.queue AND l._open_debounce = j.debounce_key
          AND l._extras ? 'outbound_by_key' AND l.metadata ->> 'topic' = topic
          AND NOT EXISTS (SELECT FROM stint.jobs AS o WHERE o.queue = j.queue AND o._open_debounce = j._open_debounce);
    END IF;

    -- Insert the job, or else replace the payload of the one in the key's open slot. If that one cannot take
    -- it, stint._replace_payload empties the slot instead, and the insert is tried again.
    LOOP
        inserted := stint._insert_job(j) IS NOT NULL;
        IF named_tenant IS NOT NULL THEN
            other := (SELECT r.id FROM stint._rivals(j.queue, j._open_debounce, NULL) AS r
                      WHERE stint._named_tenant(r.tenant, r._extras) <> named_tenant LIMIT 1);
            IF other IS NOT NULL THEN
                PERFORM stint._refuse('other_tenant', format('job %s: ', other));
            END IF;
        END IF;
        EXIT WHEN inserted;
        other := stint._replace_payload(j);
        IF other IS NOT NULL THEN
            RETURN other;
        END IF;
    END LOOP;

    PERFORM stint._supersede(j.queue, j._open_debounce, named_tenant, just_enqueued => true);
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._debounce IS
    'Replaces the payload of the unclaimed job that has a debounce key, or makes a job. Returns its id.';
-- +goose StatementEnd

-- sql/functions/enqueue/_debounce_slot.sql
-- +goose StatementBegin
-- Debouncing rests on a unique index over (queue, _open_debounce), whose values are called slots. Each debounce key
-- has one open slot, held by the job whose payload may still be replaced. A claim moves its job to a closed slot,
-- which is the open one followed by the job's id. That frees the open slot for a new job, and keeps all the key's
-- jobs together in the index, where stint._rivals finds them.
--
-- The parts are joined by the control character "unit separator", which is escaped within them.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._debounce_slot(key text, topic text, closed_id bigint DEFAULT NULL) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT replace(key, E'\x1f', E'\x1fu')
        || coalesce(E'\x1ft' || replace(topic, E'\x1f', E'\x1fu'), '')
        || coalesce(E'\x1fs' || closed_id::text, '')
$$;

COMMENT ON FUNCTION stint._debounce_slot IS 'The value of _open_debounce for a debounce key; null for a job with none.';
-- +goose StatementEnd

-- sql/functions/schedules/_declare_schedules.sql
-- +goose StatementBegin
-- A process calls this when it starts and every few seconds after. Versions of a set are ranked
-- by when each was first seen, so an old process that restarts does not outrank a new one, and
-- a rollback takes effect when the last new process has gone.
CREATE OR REPLACE FUNCTION stint._declare_schedules(
    declarer bigint, new_source text, new_digest text, definitions jsonb, lease_seconds double precision
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz;
    me stint._declarations;
    outranked text[];
    declared text[];
    clash record;
    s stint.schedules;
BEGIN
    PERFORM pg_advisory_xact_lock(1937008960, 0);
    now := clock_timestamp();
    -- An expiry further off than a lease comes from a clock that has since gone back.
    UPDATE stint._declarations AS d SET expires_at = now + make_interval(secs => lease_seconds)
    WHERE d.expires_at > now + interval '1 minute';

    SELECT * INTO me FROM stint._declarations AS d WHERE d.id = declarer;
    IF FOUND THEN
        UPDATE stint._declarations AS d SET expires_at = now + make_interval(secs => lease_seconds)
        WHERE d.id = declarer;
        -- After an outage the others have lapsed too. They get a round to come back.
        IF me.expires_at < now THEN
            RETURN;
        END IF;
    ELSE
        SELECT e ->> 'name' AS name, source INTO clash
        FROM jsonb_array_elements(definitions) AS e, stint._other_source(e, new_source) AS source
        WHERE source IS NOT NULL LIMIT 1;
        IF FOUND THEN
            RAISE EXCEPTION 'schedule "%" is already declared by "%"', clash.name, clash.source
                USING ERRCODE = 'ST400', HINT = format(
                    'Give this one another name, such as "%s-%s". To move the schedule, first take it out of "%s", '
                    'or stop that and run "stint schedule delete".', new_source, clash.name, clash.source);
        END IF;

        -- A new version outranks the others even if the clock has gone back since they came.
        INSERT INTO stint._declarations (id, source, digest, names, first_seen, started_at, expires_at)
        SELECT declarer, new_source, new_digest, ARRAY(SELECT e ->> 'name' FROM jsonb_array_elements(definitions) AS e),
               coalesce(min(d.first_seen) FILTER (WHERE d.digest = new_digest),
                        greatest(now, max(d.first_seen) + interval '1 microsecond')),
               now, now + make_interval(secs => lease_seconds)
        FROM stint._declarations AS d WHERE d.source = new_source
        RETURNING * INTO me;
        DELETE FROM stint._declarations AS d
        WHERE d.expires_at < now - interval '1 day'
           OR (d.expires_at < now AND d.source = new_source AND d.digest = new_digest);
    END IF;

    -- A process that stopped is gone at once for its successor. Those that ran beside it wait
    -- out its lease, since it may only be restarting.
    SELECT coalesce(array_agg(DISTINCT n) FILTER (WHERE d.first_seen > me.first_seen), '{}'),
           coalesce(array_agg(DISTINCT n), '{}')
    INTO outranked, declared
    FROM (SELECT DISTINCT l.first_seen, l.names FROM stint._declarations AS l
          WHERE l.source = new_source AND l.expires_at > now AND coalesce(l.stopped_at > me.started_at, true)) AS d,
         unnest(d.names) AS n;

    PERFORM stint._put_schedule(e, new_source) FROM jsonb_array_elements(definitions) AS e
    WHERE e ->> 'name' <> ALL (outranked) AND stint._other_source(e, new_source) IS NULL;

    FOR s IN
        SELECT * FROM stint.schedules AS l WHERE l.source = new_source AND NOT l.removed AND l.name <> ALL (declared)
        FOR UPDATE
    LOOP
        PERFORM stint._drop_due_ticks(s);
        UPDATE stint.schedules AS l SET removed = true, next_at = NULL, _paused_from = NULL WHERE l.name = s.name;
        INSERT INTO stint.audit_log (action, queue, details)
        VALUES ('remove_schedule', s.queue, jsonb_build_object('schedule', s.name, 'source', new_source));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._declare_schedules IS
    'Sets the schedules that no newer running process declares, and stops those of the source that no running process '
    'declares. Refuses a new process that names another source''s schedule. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/inspect/_decodable.sql
-- +goose StatementBegin
-- jsonb nests deeper than the 10,000 levels that Go decodes. Left as it is, one such payload
-- would make every list that holds its job unreadable.
CREATE OR REPLACE FUNCTION stint._decodable(job jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE STRICT
AS $$
BEGIN
    IF NOT job @? 'strict $.**{9900}' THEN
        RETURN job;
    END IF;
    RETURN (SELECT jsonb_object_agg(f.key,
                                    CASE WHEN f.value @? 'strict $.**{9899}' THEN to_jsonb(f.value::text)
                                         ELSE f.value END)
            FROM jsonb_each(job) AS f);
END
$$;

COMMENT ON FUNCTION stint._decodable IS 'A job as JSON, with any field that is nested 9,900 deep replaced by its text.';
-- +goose StatementEnd

-- sql/functions/schedules/_delete_schedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._delete_schedule(schedule text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_undeclared(schedule);
    PERFORM stint._drop_due_ticks(k.s)
    FROM (SELECT l FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE) AS k (s);
    WITH deleted AS (DELETE FROM stint.schedules AS s WHERE s.name = schedule RETURNING s.queue, s.cron, s.zone)
    INSERT INTO stint.audit_log (action, note, queue, details)
    SELECT 'delete_schedule', why, d.queue, jsonb_build_object('schedule', schedule, 'cron', d.cron, 'zone', d.zone)
    FROM deleted AS d;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._delete_schedule IS
    'Deletes a schedule, and leaves its jobs. Returns false if there was none. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/limits/_depth.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._depth(queue text, up_to bigint) RETURNS bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT count(*) FROM (
        SELECT FROM stint.jobs AS j WHERE j.queue = queue AND NOT j._parked
        UNION ALL
        SELECT FROM stint.jobs AS j WHERE j.queue = queue AND j.ordering_key IS NOT NULL AND j._parked
        UNION ALL
        SELECT FROM stint._waiting_jobs AS w WHERE w.queue = queue
        LIMIT up_to) AS live);
END
$$;

COMMENT ON FUNCTION stint._depth IS 'Counts a queue''s live jobs, stopping at up_to.';
-- +goose StatementEnd

-- sql/functions/order/_digest.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._digest(key text) RETURNS bytea
LANGUAGE sql STABLE
AS $$
    SELECT sha256(convert_to(key, getdatabaseencoding()))
$$;

COMMENT ON FUNCTION stint._digest IS 'How stint._floors names a line.';
-- +goose StatementEnd

-- sql/functions/dead/_discard.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._discard(ids bigint[], force boolean, why text, died_before timestamptz, scope jsonb)
RETURNS TABLE (id bigint, answer text)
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
    job_id bigint;
    d stint.dead_letters;
    discarded bigint[] := '{}';
BEGIN
    -- In id order, as stint._replay locks them, so that two operators cannot deadlock.
    PERFORM FROM stint.dead_letters AS l WHERE l.id = ANY (ids) ORDER BY l.id FOR UPDATE;
    FOREACH job_id IN ARRAY ids LOOP
        id := job_id;
        SELECT * INTO d FROM stint.dead_letters AS l
        WHERE l.id = job_id AND coalesce(l.died_at <= died_before, true) FOR UPDATE;
        IF NOT FOUND THEN
            answer := stint._not_dead(job_id);
        ELSIF stint._needs_force(d.reason) AND force IS NOT TRUE THEN
            answer := 'needs_force';
        ELSE
            DELETE FROM stint.dead_letters AS l WHERE l.id = d.id;
            -- stint._on_end keeps the idempotency key of a possible duplicate taken.
            d.possible_duplicate := stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason);
            PERFORM stint._finish(stint._job_of(d), 'discarded', d.worker, d.result);
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('discard', d.queue, d.id, why, jsonb_strip_nulls(jsonb_build_object(
                'reason', d.reason, 'scope', scope, 'force', nullif(stint._needs_force(d.reason), false))));
            answer := 'discarded';
            discarded := discarded || d.id;
        END IF;
        RETURN NEXT;
    END LOOP;
    PERFORM stint._forget_dead(discarded);
END
$$;

COMMENT ON FUNCTION stint._discard IS
    'stint.discard for many dead letters, with the arguments of stint._replay. Access: operator.';
-- +goose StatementEnd

-- sql/functions/flow/_discard_flows.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._discard_flows(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM stint._discard(ARRAY(
        SELECT l.id FROM stint.dead_letters AS l WHERE l.id = ANY (ids) AND l._extras @> '{"flow": true}'),
        true, NULL, NULL, NULL);
END
$$;

COMMENT ON FUNCTION stint._discard_flows IS
    'Has those of these jobs undone that are dead flows. That needs their steps, so it precedes their erasure.';
-- +goose StatementEnd

-- sql/functions/schedules/_drop_due_ticks.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._drop_due_ticks(s stint.schedules) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    first_tick timestamptz := coalesce(s.next_at, s._paused_from);
BEGIN
    IF first_tick <= clock_timestamp() THEN
        PERFORM stint._note_gap(s, CASE WHEN s.paused THEN 'paused' ELSE 'changed' END, first_tick);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._drop_due_ticks IS
    'Records the due ticks of a locked schedule whose timing is about to be replaced or removed.';
-- +goose StatementEnd

-- sql/functions/order/_drop_floors.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._drop_floors(queues text[], keys text[], ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    -- With one snapshot for the whole transaction, it would not see a floor that has been raised since.
    blind boolean := current_setting('transaction_isolation') <> 'read committed';
BEGIN
    INSERT INTO stint._floors (id, until, queue, line)
    SELECT 0, '-infinity', l.queue, stint._digest(l.key)
    FROM (SELECT j.queue, j.key, min(j.id) AS id FROM unnest(queues, keys, ids) AS j (queue, key, id)
          WHERE j.key IS NOT NULL GROUP BY 1, 2) AS l
    WHERE blind OR l.id < (SELECT f.id FROM stint._floor(l.queue COLLATE "C", l.key) AS f);
END
$$;

COMMENT ON FUNCTION stint._drop_floors IS 'Has each line whose floor is above one of these jobs read from its start.';
-- +goose StatementEnd

-- sql/functions/flow/_drop_flows.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._drop_flows(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH steps AS (DELETE FROM stint._steps AS s WHERE s.job_id = ANY (ids)),
         signals AS (DELETE FROM stint._signals AS g WHERE g.job_id = ANY (ids))
    DELETE FROM stint._children AS c WHERE c.flow_id = ANY (ids);
END
$$;

COMMENT ON FUNCTION stint._drop_flows IS 'Deletes what is kept of these flows beside their history.';
-- +goose StatementEnd

-- sql/functions/end/_drop_logs_and_steps.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._drop_logs_and_steps() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.logs AS l WHERE NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = l.job_id);
    ELSIF (SELECT true FROM stint.logs AS l ORDER BY l.job_id LIMIT 1) THEN
        DELETE FROM stint.logs AS l WHERE l.job_id = ANY (ARRAY(SELECT g.id FROM gone AS g));
    END IF;
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM stint._drop_flows(ARRAY(
            SELECT s.job_id FROM stint._steps AS s UNION SELECT g.job_id FROM stint._signals AS g
            EXCEPT SELECT j.id FROM stint.all_jobs AS j));
    ELSIF (SELECT true FROM stint._steps AS s ORDER BY s.job_id DESC LIMIT 1)
       OR (SELECT true FROM stint._signals AS g ORDER BY g.job_id DESC LIMIT 1) THEN
        PERFORM stint._drop_flows(ARRAY(SELECT g.id FROM gone AS g));
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._drop_logs_and_steps IS
    'Deletes the kept logs, steps and signals of jobs whose history is deleted.';

CREATE OR REPLACE TRIGGER drop_logs AFTER DELETE ON stint.finished_jobs REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stint._drop_logs_and_steps();

CREATE OR REPLACE TRIGGER drop_all_logs AFTER TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._drop_logs_and_steps();
-- +goose StatementEnd

-- sql/functions/access/_due_grants.sql
-- +goose StatementBegin
-- The comment on each function and relation ends by saying who may use it, as in
-- "Access: producer, reader." A worker is also a producer; an operator is both a producer and a reader.
CREATE OR REPLACE FUNCTION stint._due_grants() RETURNS TABLE (role_id oid, privilege text, held boolean)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    WITH grantees AS MATERIALIZED (
        SELECT g.role_id, CASE g.access WHEN 'worker' THEN '{worker,producer}'
                                        WHEN 'operator' THEN '{operator,producer,reader}'
                                        ELSE ARRAY[g.access] END AS accesses
        FROM stint._grantees() AS g WHERE g.role_id IS NOT NULL
    ), objects AS MATERIALIZED (
        SELECT d.objoid AS id, p.oid IS NOT NULL AS is_function,
               string_to_array(substring(d.description FROM 'Access: ([a-z, ]+)[.]$'), ', ') AS accesses
        FROM pg_depend AS member
        JOIN pg_description AS d ON (d.objoid, d.classoid, d.objsubid) = (member.objid, member.classid, 0)
        LEFT JOIN pg_proc AS p ON p.oid = d.objoid AND d.classoid = 'pg_proc'::regclass
        WHERE member.refclassid = 'pg_namespace'::regclass AND member.refobjid = 'stint'::regnamespace
    )
    SELECT g.role_id, 'USAGE ON SCHEMA stint', has_schema_privilege(g.role_id, 'stint', 'USAGE') FROM grantees AS g
    UNION
    SELECT g.role_id, 'SELECT ON stint._migrations', has_table_privilege(g.role_id, 'stint._migrations', 'SELECT')
    FROM grantees AS g
    UNION
    SELECT g.role_id, 'EXECUTE ON FUNCTION ' || o.id::regprocedure, has_function_privilege(g.role_id, o.id, 'EXECUTE')
    FROM grantees AS g JOIN objects AS o ON o.is_function AND o.accesses && g.accesses
    UNION
    SELECT g.role_id, 'SELECT ON ' || o.id::regclass, has_table_privilege(g.role_id, o.id, 'SELECT')
    FROM grantees AS g JOIN objects AS o ON NOT o.is_function AND o.accesses && g.accesses;
END
$$;

COMMENT ON FUNCTION stint._due_grants IS 'Each privilege that a role''s access allows, and whether the role has it.';
-- +goose StatementEnd

-- sql/functions/schedules/_due_schedules.sql
-- +goose StatementBegin
-- A schedule that was last moved on in the future is included: the clock has gone back, and the plan for it will
-- have no ticks and an earlier next_at.
CREATE OR REPLACE FUNCTION stint._due_schedules(OUT now timestamptz, OUT due jsonb)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
AS $$
BEGIN
    now := clock_timestamp();
    SELECT coalesce(jsonb_agg(d ORDER BY d.next_at, d.name), '[]') INTO due
    FROM (SELECT s.name, s.cron, s.zone, s.missed, s.max_missed, s.skip_if_unfinished, s.next_at
          FROM stint.schedules AS s
          WHERE s.next_at <= now
             OR s.next_at IS NOT NULL AND greatest(s._planned_at, s.last_tick) > now + interval '1 minute') AS d;
END
$$;

COMMENT ON FUNCTION stint._due_schedules IS
    'The time, and the schedules that have a tick due, for a worker to plan stint._fire_schedules from. '
    'Access: worker.';
-- +goose StatementEnd

-- sql/functions/end/_end_attempt.sql
-- +goose StatementBegin
-- Every attempt that does not succeed ends here, from stint._settle or stint._rescue_job. The verdict has
--   kind, error    the entry to add to the job's errors
--   charge         the counter to raise: "attempt", "crash" or none
--   may_have_sent  the attempt may have had an effect outside the database
--   reason         if given, the job becomes a dead letter, which keeps result
--   discard        if given, the job ends as discarded
--   delay_us       otherwise, the time until the retry; with none the job keeps its place in the queue
--   age_us         how long ago the attempt began
CREATE OR REPLACE FUNCTION stint._end_attempt(j stint.jobs, verdict jsonb, by_worker text) RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    reason text;
    slot text := stint._debounce_slot(j.debounce_key, j._extras ->> 'topic');
    cancelled boolean;
    throttled_since timestamptz;
BEGIN
    -- A long job that has got further does not die of its length.
    IF verdict ->> 'kind' = 'timeout' AND j._guarantee = 'l' AND j._extras -> 'began' ->> 0 = j._lease_token::text
       AND j._extras -> 'began' ->> 1 IS DISTINCT FROM md5(j.checkpoint::text) THEN
        verdict := verdict - '{charge, reason}'::text[] || '{"delay_us": 0}';
    ELSIF verdict ->> 'kind' IN ('error', 'timeout', 'panic') THEN
        verdict := stint._count_failure(j, verdict);
    END IF;
    reason := verdict ->> 'reason';
    -- Being throttled by an outside service uses no attempt, so a time limit ends it instead. Consecutive refusals
    -- share one entry in errors, which keeps the time of the first.
    IF verdict ->> 'kind' = 'throttled' AND j.errors -> -1 ->> 'kind' = 'throttled' THEN
        throttled_since := j.errors -> -1 ->> 'started_at';
        j.errors := j.errors - (-1);
        verdict := verdict || jsonb_build_object('age_us', (extract(epoch FROM now - throttled_since) * 1e6)::bigint);
        IF now - throttled_since > interval '72 hours' THEN
            verdict := verdict || '{"kind": "error", "charge": "attempt"}';
            reason := 'exhausted';
        END IF;
    END IF;
    IF verdict ? 'error' THEN
        -- Keep the first error and the latest 19.
        IF jsonb_array_length(j.errors) >= 20 THEN
            j.errors := j.errors - 1;
        END IF;
        j.errors := coalesce(j.errors, '[]') || jsonb_strip_nulls(jsonb_build_object(
            'attempt', j.attempts + 1, 'kind', verdict -> 'kind', 'error', verdict -> 'error', 'at', now,
            'started_at', now - (verdict -> 'age_us')::bigint * interval '1 microsecond', 'worker', by_worker));
    END IF;
    j.attempts := j.attempts + (verdict @> '{"charge": "attempt"}')::integer;
    j.crashes := j.crashes + (verdict @> '{"charge": "crash"}')::integer;
    j.possible_duplicate := j.possible_duplicate OR verdict @> '{"may_have_sent": true}';

    -- A job that may have had its effect becomes a dead letter even if it was cancelled, so that someone checks.
    cancelled := EXISTS (SELECT FROM stint._cancellations AS c WHERE c.job_id = j.id)
        AND NOT stint._needs_force(reason);
    -- A debounced job with a newer payload behind it makes no dead letter: stint._supersede cancels it below.
    IF j._open_debounce IS NOT NULL AND NOT stint._needs_force(reason) THEN
        IF (SELECT bool_or(r.id > j.id)
            FROM stint._rivals(j.queue, slot, stint._named_tenant(j.tenant, j._extras)) AS r) THEN
            reason := NULL;
        END IF;
    END IF;
    IF NOT cancelled AND reason IS NULL AND NOT verdict ? 'discard' THEN
        UPDATE stint.jobs AS l
        SET leased_until = NULL, _lease_token = NULL, worker_id = NULL,
            -- One that was given back from behind another in a run has not been tried, and so holds no line.
            _guarantee = CASE WHEN l.ordering_key IS NULL OR l._head OR j.errors IS NOT NULL OR verdict ? 'delay_us'
                              THEN l._guarantee END,
            attempts = j.attempts, crashes = j.crashes, possible_duplicate = j.possible_duplicate, errors = j.errors,
            run_at = coalesce(now + (verdict -> 'delay_us')::bigint * interval '1 microsecond', l.run_at)
        WHERE l.id = j.id;
        IF slot IS NULL THEN
            RETURN 'waiting';
        END IF;
        PERFORM stint._supersede(j.queue, slot, stint._named_tenant(j.tenant, j._extras));
        RETURN CASE WHEN EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = j.id) THEN 'waiting' ELSE 'cancelled' END;
    END IF;

    DELETE FROM stint.jobs AS l WHERE l.id = j.id;
    DELETE FROM stint._cancellations AS c
    WHERE c.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._cancellations AS l WHERE l.job_id = j.id FOR UPDATE SKIP LOCKED));
    IF cancelled THEN
        PERFORM stint._finish(j, 'cancelled', by_worker), stint._note_unrun(ARRAY[j.id]);
        RETURN 'cancelled';
    ELSIF verdict ? 'discard' THEN
        PERFORM stint._finish(j, 'discarded', by_worker);
        RETURN 'discarded';
    END IF;
    PERFORM stint._bury(j, reason, by_worker, verdict -> 'result');
    RETURN 'dead';
END
$$;

COMMENT ON FUNCTION stint._end_attempt IS
    'Ends the lease of a job that the caller has locked and that did not succeed. '
    'Returns waiting, cancelled, discarded or dead.';
-- +goose StatementEnd

-- sql/functions/schedules/_end_declaration.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._end_declaration(declarer bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE stint._declarations AS d SET stopped_at = clock_timestamp() WHERE d.id = declarer;
END
$$;

COMMENT ON FUNCTION stint._end_declaration IS
    'Notes that a process that declared schedules is stopping. They go on ticking. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/flow/_end_flow.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._end_flow(
    flow_id bigint, token bigint, by_worker text, age_us bigint, job_result jsonb, steps jsonb
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
BEGIN
    PERFORM stint._acknowledge(flow_id, token, by_worker, age_us, job_result), stint._record_steps(flow_id, steps);
END
$$;

COMMENT ON FUNCTION stint._end_flow IS 'stint._acknowledge for a flow, with its last leg''s steps. Access: worker.';
-- +goose StatementEnd

-- sql/functions/enqueue/_enqueue.sql
-- +goose StatementBegin
-- A call that waits for a migration fails if this function is dropped, so its signature never changes.
-- Go enqueues a job that has further options as a list of one.
CREATE OR REPLACE FUNCTION stint._enqueue(
    queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    OUT id bigint, OUT duplicate boolean, OUT state text
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    added record := stint._add_job(stint._new_job(queue, payload, idempotency_key, run_at, priority, max_attempts,
                                                  correlation_id, metadata, ordering_key, tenant, debounce_key));
BEGIN
    id := added.id;
    duplicate := added.duplicate;
    state := added.state;
END
$$;

COMMENT ON FUNCTION stint._enqueue IS
    'stint.enqueue, also telling whether the job was there already, and its state. Access: producer.';
-- +goose StatementEnd

-- sql/functions/dead/_enqueue_follow_up.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._enqueue_follow_up(dead_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT q.on_dead, d.correlation_id, d.tenant, 'stint', true,
           jsonb_build_object('job_id', d.id, 'queue', d.queue, 'reason', d.reason, 'last_error', d.last_error,
                              'may_have_had_effect', stint._needs_force(d.reason)
                                  OR stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason)
                                  OR stint._left_effects(d.id))
    INTO j.queue, j.correlation_id, j.tenant, j.producer, j._follow_up, j.payload
    FROM stint.dead_letters AS d JOIN stint.queues AS q ON q.name = d.queue
    -- An unrecorded job had its effect, so there is nothing to make up for.
    WHERE d.id = dead_id AND q.on_dead IS NOT NULL AND NOT d._follow_up AND d.reason <> 'unrecorded';
    IF FOUND THEN
        INSERT INTO stint._follow_ups (job_id, follow_up_id, queue)
        VALUES (dead_id, stint._insert_job(j), j.payload ->> 'queue')
        ON CONFLICT (job_id) DO UPDATE SET follow_up_id = excluded.follow_up_id, succeeded_at = NULL;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._enqueue_follow_up IS
    'Enqueues a job about a new dead letter, if its queue has on_dead. max_depth never refuses it.';
-- +goose StatementEnd

-- sql/functions/enqueue/_enqueue_many_for.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._enqueue_many_for(inherited_tenant text, jobs jsonb)
RETURNS TABLE (id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    usual text := coalesce(current_setting('stint.tenant', true), '');
BEGIN
    PERFORM set_config('stint.tenant', inherited_tenant, true);
    RETURN QUERY SELECT * FROM stint.enqueue_many(jobs);
    PERFORM set_config('stint.tenant', usual, true);
END
$$;

COMMENT ON FUNCTION stint._enqueue_many_for IS
    'stint.enqueue_many, where the jobs that name no tenant inherit this one. Access: producer.';
-- +goose StatementEnd

-- sql/functions/enqueue/_enqueue_many_plain.sql
-- +goose StatementBegin
-- The fast path of stint.enqueue_many. With no options there is nothing to parse, check or look up, so this reads
-- the list once instead of three times.
CREATE OR REPLACE FUNCTION stint._enqueue_many_plain(new_queue text, payloads jsonb) RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    application text := nullif(current_setting('application_name'), '');
    inherited text := nullif(current_setting('stint.correlation_id', true), '');
    inherited_tenant text := nullif(current_setting('stint.tenant', true), '');
    lane smallint := stint._lane(0, inherited_tenant);
    now timestamptz := clock_timestamp();
    ids bigint[];
    largest integer;
    fault text;
BEGIN
    WITH inserted AS (
        INSERT INTO stint.jobs AS j (
            id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer, correlation_id, tenant)
        SELECT nextval('stint._job_ids'), now, now, octet_length(p.payload::text), 0, lane, p.n = 1,
               new_queue, p.payload, application, inherited, inherited_tenant
        FROM jsonb_array_elements(payloads) WITH ORDINALITY AS p (payload, n)
        RETURNING j.id, j._bytes
    )
    SELECT array_agg(i.id), max(i._bytes) INTO ids, largest FROM inserted AS i;

    fault := stint._fault(new_queue, largest, NULL, NULL, NULL, NULL, NULL, NULL, NULL, inherited_tenant, NULL);
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault);
    END IF;
    PERFORM stint._check_depth(new_queue, ids[cardinality(ids)]);
    RETURN ids;
END
$$;

COMMENT ON FUNCTION stint._enqueue_many_plain IS
    'Enqueues a job with no options for each element of an array, and returns their ids in order. Access: producer.';
-- +goose StatementEnd

-- sql/functions/enqueue/_enqueue_plain.sql
-- +goose StatementBegin
-- The fast path of stint.enqueue. Most jobs have a payload, perhaps an idempotency key, and nothing else. PL/pgSQL
-- prepares each expression anew in every transaction, so running fewer of them is markedly faster.
CREATE OR REPLACE FUNCTION stint._enqueue_plain(new_queue text, new_payload jsonb, new_key text) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    bytes integer := octet_length(new_payload::text);
    new_id bigint := nextval('stint._job_ids');
    now timestamptz := clock_timestamp();
BEGIN
    IF (bytes <= 1048576 AND new_queue <> '' AND octet_length(new_queue) <= 128
        AND (new_key IS NULL OR new_key <> '' AND octet_length(new_key) <= 512)) IS NOT TRUE
        OR current_setting('stint.tenant', true) <> ''
    THEN
        RETURN NULL;
    ELSIF new_key IS NOT NULL THEN
        INSERT INTO stint._keys (job_id, queue, key) VALUES (new_id, new_queue, new_key) ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            RETURN NULL;
        END IF;
    END IF;

    INSERT INTO stint.jobs (
        id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
        idempotency_key, correlation_id)
    VALUES (new_id, now, now, bytes, 0, 0, true, new_queue, new_payload,
            nullif(current_setting('application_name'), ''), new_key,
            nullif(current_setting('stint.correlation_id', true), ''));
    IF pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(new_queue, new_id);
    END IF;
    RETURN new_id;
END
$$;

COMMENT ON FUNCTION stint._enqueue_plain IS
    'Enqueues a job with no option but a key, and returns its id. '
    'If the key is taken, a rule is broken or there is a tenant to inherit, it does nothing and returns null, '
    'and leaves the job to the general path. Access: producer.';
-- +goose StatementEnd

-- sql/functions/dead/_erase.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._erase(ids bigint[], OUT erased bigint[], OUT copied boolean)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    d stint.dead_letters;
    j stint.jobs;
BEGIN
    PERFORM stint._index_audit(NULL, wait => true);
    PERFORM stint._discard_flows(ids);
    FOR d IN DELETE FROM stint.dead_letters AS l WHERE l.id = ANY (ids) RETURNING * LOOP
        -- stint._finish would free the key, so it is put back on the row afterwards.
        j := stint._job_of(d);
        j.idempotency_key := NULL;
        j.payload := '{}';
        PERFORM stint._finish(j, 'discarded', d.worker);
        UPDATE stint.finished_jobs AS f SET idempotency_key = d.idempotency_key
        WHERE f.id = d.id AND d.idempotency_key IS NOT NULL;
        erased := erased || d.id;
    END LOOP;
    IF erased IS NOT NULL THEN
        PERFORM stint._forget_dead(erased);
    END IF;

    WITH history AS (
        UPDATE stint.finished_jobs AS f
        SET payload = '{}', result = NULL, errors = NULL, metadata = NULL, checkpoint = NULL,
            _extras = coalesce(f._extras, '{}') - 'began' || '{"erased": true}'
        WHERE f.id = ANY (ids) RETURNING f.id
    )
    SELECT ARRAY(TABLE history) INTO erased;
    -- In a statement of its own, since retention may have moved a result here while that one waited.
    WITH kept AS (
        UPDATE stint._outcomes AS o SET result = NULL WHERE o.job_id = ANY (ids) RETURNING o.job_id
    ), quoted AS (
        DELETE FROM stint._quoted_errors AS q WHERE q.job_id = ANY (ids) RETURNING q.entry_id
    ), quotes AS (
        UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
        WHERE a.id = ANY (ARRAY(TABLE quoted)) AND a.job_id <> ALL (ids) RETURNING true
    ), entries AS (
        UPDATE stint.audit_log AS a SET details = (a.details - 'old_payload') #- '{scope,error}' #- '{scope,cause}'
        WHERE a.job_id = ANY (ids) RETURNING true
    ), for_waiters AS (
        UPDATE stint._blocker_outcomes AS c SET result = NULL WHERE c.job_id = ANY (ids) RETURNING true
    ), logs AS (
        DELETE FROM stint.logs AS l WHERE l.job_id = ANY (ids)
    ), progress AS (
        DELETE FROM stint._progress AS p WHERE p.job_id = ANY (ids)
    )
    SELECT erased || ARRAY(TABLE kept), EXISTS (TABLE quotes UNION ALL TABLE entries UNION ALL TABLE for_waiters)
    INTO erased, copied;
    copied := stint._erase_flows(erased, ids) OR copied;
END
$$;

COMMENT ON FUNCTION stint._erase IS
    'Scrubs jobs that have ended, and their copies apart from those in follow-ups. '
    'erased are those that it found, and copied says whether it found any copy.';
-- +goose StatementEnd

-- sql/functions/dead/_erase_at_commit.sql
-- +goose StatementBegin
-- Done any earlier, this would keep a follow-up from being claimed, renewed or acknowledged for as
-- long as the transaction that erases stays open.
CREATE OR REPLACE FUNCTION stint._erase_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._unquote(ARRAY(SELECT jsonb_array_elements(NEW.details -> 'follow_ups')::bigint));
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._erase_at_commit IS
    'Scrubs an erased job''s error from the follow-ups that its audit entry lists.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.audit_log'::regclass AND tgname = 'erase') THEN
        CREATE CONSTRAINT TRIGGER erase AFTER INSERT ON stint.audit_log DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW.action = 'erase' AND NEW.details IS NOT NULL) EXECUTE FUNCTION stint._erase_at_commit();
    END IF;
END
$$;
-- +goose StatementEnd

-- sql/functions/flow/_erase_flows.sql
-- +goose StatementBegin
-- A flow that has yet to use an erased result must not go on with a blank, so its step is marked.
CREATE OR REPLACE FUNCTION stint._erase_flows(flows bigint[], children bigint[]) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    copied boolean;
BEGIN
    WITH answers AS (
        UPDATE stint._children AS c SET result = NULL, failure = c.failure - 'error'
        WHERE c.child_id = ANY (children) RETURNING c.flow_id, c.step, c.child_id, c.state
    ), steps AS (
        UPDATE stint._steps AS s
        SET result = NULL, outcome = s.outcome - 'error',
            state = CASE WHEN a.had_result AND s.state IN ('done', 'waiting') THEN 'erased' ELSE s.state END
        FROM (SELECT l.flow_id, l.step, bool_or(o.result IS NOT NULL) AS had_result
              FROM answers AS l JOIN stint._children AS o ON o.child_id = l.child_id AND o.n > 0 GROUP BY 1, 2) AS a
        WHERE s.job_id = a.flow_id AND s.seq = a.step
    )
    SELECT EXISTS (TABLE answers) INTO copied;

    UPDATE stint._steps AS s SET result = NULL, outcome = s.outcome - 'error', undo_payload = NULL
    WHERE s.job_id = ANY (flows);
    UPDATE stint._children AS c SET result = NULL, failure = c.failure - 'error' WHERE c.flow_id = ANY (flows);
    DELETE FROM stint._signals AS g WHERE g.job_id = ANY (flows);
    RETURN copied;
END
$$;

COMMENT ON FUNCTION stint._erase_flows IS
    'Scrubs the steps and signals of flows that have ended, and what flows have copied from these children. '
    'Returns whether it found such a copy.';
-- +goose StatementEnd

-- sql/functions/bulk/_erase_many.sql
-- +goose StatementBegin
-- A job that is running is erased once it has stopped, and a flow once it has been undone. That undo needs its jobs,
-- and the results of the flow's children, so those wait too.
CREATE OR REPLACE FUNCTION stint._erase_many(ids bigint[], purge boolean, OUT done integer, OUT again bigint[])
LANGUAGE plpgsql
AS $$
DECLARE
    to_cancel bigint[] := ARRAY(
        SELECT unnest(ids) EXCEPT SELECT c.child_id FROM stint._children AS c WHERE c.child_id = ANY (ids) AND c.n = 0);
    undo_jobs bigint[];
    erased bigint[];
BEGIN
    PERFORM stint._cancel_many(to_cancel, stint._lock_unleased(to_cancel, wait => false)),
            stint._discard_flows(ids);
    again := ARRAY(
        SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids)
        UNION
        SELECT c.child_id FROM stint._children AS c
        WHERE c.child_id = ANY (ids) AND (
            EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = c.flow_id AND w._extras ? 'undoing')
            OR EXISTS (SELECT FROM stint._cancellations AS r JOIN stint._live_jobs AS j ON j.id = c.flow_id
                       WHERE r.job_id = c.flow_id)));
    ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(again) ORDER BY 1);
    -- These may be newer than the plan.
    undo_jobs := ARRAY(SELECT c.child_id FROM stint._children AS c
                       WHERE c.flow_id = ANY (ids) AND c.n = 0 AND c.state <> 'live' EXCEPT SELECT unnest(ids));

    erased := (stint._erase(ids || undo_jobs)).erased;
    -- A dead letter may have been replayed just now.
    again := again || ARRAY(SELECT j.id FROM stint.all_jobs AS j
                            WHERE j.id = ANY (ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(erased))));
    done := (SELECT count(*) FROM (SELECT unnest(erased) EXCEPT SELECT unnest(undo_jobs)) AS e);
    IF purge THEN
        PERFORM stint._purge(ARRAY(SELECT unnest(ids || undo_jobs) EXCEPT SELECT unnest(again)));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._erase_many IS 'stint._bulk_step for an erasure.';
-- +goose StatementEnd

-- sql/functions/end/_excuse_restart.sql
-- +goose StatementBegin
-- A restart or a failover ends every connection at once, which says nothing about any one job, so it is not counted
-- as a crash. But a job may be what brings the server down, so an attempt is excused five times and no more.
--
-- When one backend dies and Postgres recovers by itself, the postmaster's start time does not change. Some session
-- caused that, so it counts as a crash from the first time.
CREATE OR REPLACE FUNCTION stint._excuse_restart(j stint.jobs, verdict jsonb) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    began timestamptz := clock_timestamp() - (verdict -> 'age_us')::bigint * interval '1 microsecond';
BEGIN
    IF verdict ->> 'charge' = 'crash'
       AND EXISTS (
           SELECT FROM stint.workers AS w
           WHERE w.id = j.worker_id
             AND (w._server_started_at <> pg_postmaster_start_time()
                  -- For a moment afterwards a pool still lends out the connections that it lost.
                  OR coalesce(began, w.seen_at) < w._restart_seen_at + interval '2 seconds'))
       AND (SELECT count(*) < 5 FROM jsonb_array_elements(j.errors) AS e
            WHERE e @> jsonb_build_object('kind', 'restart', 'attempt', j.attempts + 1))
    THEN
        RETURN verdict - 'charge' - 'reason' || jsonb_build_object(
            'kind', 'restart', 'error', 'the database restarted or failed over: ' || (verdict ->> 'error'));
    END IF;
    RETURN verdict;
END
$$;

COMMENT ON FUNCTION stint._excuse_restart IS
    'A verdict for stint._end_attempt, without its charge if the crash was the database''s restart or failover.';
-- +goose StatementEnd

-- sql/functions/end/_expire.sql
-- +goose StatementBegin
-- Every job that expires ends here: from a claim (stint._expire_picked), from upkeep (stint._expire_due), or from a
-- producer that repeats its key (stint._expire_now). A running attempt is allowed to finish.
--
-- Each payload is copied to the history, so one call stops after 8 MiB of them.
CREATE OR REPLACE FUNCTION stint._expire(ids bigint[]) RETURNS integer
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    late bigint[];
BEGIN
    WITH idle AS (
        SELECT j.id, j._bytes FROM stint.jobs AS j
        WHERE j.id = ANY (ids) AND j._lease_token IS NULL AND (j.options ->> 'expires_at')::timestamptz <= now
        FOR UPDATE SKIP LOCKED
    ), waiting AS (
        SELECT w.id, w._bytes FROM stint._waiting_jobs AS w
        WHERE w.id = ANY (ids) AND (w.options ->> 'expires_at')::timestamptz <= now
        FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(s.id) INTO late
    FROM (SELECT l.id, sum(l._bytes) OVER (ROWS UNBOUNDED PRECEDING) - l._bytes AS bytes_before
          FROM (TABLE idle UNION ALL TABLE waiting) AS l
          -- After a bad restore two jobs may share an id. Finishing this one would then raise, and hold up the rest.
          WHERE (SELECT true FROM stint.finished_jobs AS f WHERE f.id = l.id) IS NULL) AS s
    WHERE s.bytes_before < 8 << 20;
    IF late IS NULL THEN
        RETURN 0;
    END IF;
    PERFORM stint._finish_many(late, 'expired');
    PERFORM stint._note_unrun(late);
    RETURN cardinality(late);
END
$$;

COMMENT ON FUNCTION stint._expire IS
    'Ends those of the jobs that hold no lease, are not locked and are past their expiry. Returns how many.';
-- +goose StatementEnd

-- sql/functions/end/_expire_due.sql
-- +goose StatementBegin
-- This reaches the jobs that no claim picks: those that are paused, limited, parked or backing off, or have no
-- worker. The latest expiries come first, so that a million in one queue do not put off those of the others.
CREATE OR REPLACE FUNCTION stint._expire_due(budget interval) RETURNS integer
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    due CURSOR FOR SELECT x.job_id FROM stint._expiries AS x WHERE x.expires_at <= now ORDER BY x.expires_at DESC;
    next_id bigint;
    batch bigint[];
    remaining integer;
    ended integer;
    total integer := 0;
BEGIN
    OPEN due;
    LOOP
        batch := '{}';
        WHILE cardinality(batch) < 500 LOOP
            FETCH due INTO next_id;
            EXIT WHEN NOT FOUND;
            batch := batch || next_id;
        END LOOP;
        EXIT WHEN batch = '{}';

        -- Large payloads take several calls.
        remaining := cardinality(batch);
        LOOP
            ended := stint._expire(batch);
            total := total + ended;
            remaining := remaining - ended;
            EXIT WHEN remaining = 0 OR ended = 0 OR clock_timestamp() >= now + budget;
        END LOOP;
        -- A debounce has taken the expiry away, or someone has deleted the job by hand.
        DELETE FROM stint._expiries AS x WHERE remaining > 0 AND x.job_id = ANY (ARRAY(
            SELECT l.job_id FROM stint._expiries AS l
            WHERE l.job_id = ANY (batch) AND (l.expires_at <= now) IS TRUE
              AND (SELECT j.options ? 'expires_at' FROM stint._live_jobs AS j WHERE j.id = l.job_id) IS NOT TRUE
            FOR UPDATE SKIP LOCKED));
        EXIT WHEN clock_timestamp() >= now + budget;
    END LOOP;
    CLOSE due;

    IF (SELECT true FROM stint._expiry_counts AS c ORDER BY c.id LIMIT 1) THEN
        PERFORM stint._record_unrun();
    END IF;
    RETURN total;
END
$$;

COMMENT ON FUNCTION stint._expire_due IS
    'Ends jobs of any queue that are past their expiry, for about as long as budget. Returns how many.';
-- +goose StatementEnd

-- sql/functions/end/_expire_now.sql
-- +goose StatementBegin
-- A job past its expiry will never run, so it cannot stand for a repeat of its key, though no worker has ended it yet.
CREATE OR REPLACE FUNCTION stint._expire_now(ids bigint[]) RETURNS boolean
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    late bigint[] := ARRAY(SELECT x.job_id FROM stint._expiries AS x
                           WHERE x.job_id = ANY (ids) AND x.expires_at <= clock_timestamp());
BEGIN
    IF late = '{}' THEN
        RETURN false;
    END IF;
    -- The transaction that has one locked may be expiring it, and then its key is free too.
    PERFORM stint._lock_unleased(late, wait => true);
    PERFORM stint._expire(late);
    RETURN (SELECT count(*) FROM stint._expiries AS x WHERE x.job_id = ANY (late)) < cardinality(late);
END
$$;

COMMENT ON FUNCTION stint._expire_now IS
    'For a producer, ends those of the jobs that are past their expiry. Returns whether any has ended.';
-- +goose StatementEnd

-- sql/functions/claim/_expire_picked.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._expire_picked(late bigint[], picked integer) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    first record;
    ended integer;
BEGIN
    SELECT j.queue, j._lane AS lane, j.run_at, j.id INTO first FROM stint.jobs AS j WHERE j.id = late[1];
    ended := stint._expire(late);
    IF ended < cardinality(late) THEN
        RETURN ended > 0;
    END IF;
    -- If most of a small pick had expired, so have the jobs behind it, most likely. A worker with one free slot
    -- would need a claim for each of them before it reached a job that it can run.
    IF ended * 2 > picked AND ended < 250 THEN
        PERFORM stint._expire(ARRAY(
            SELECT j.id FROM stint.jobs AS j
            WHERE j.queue = first.queue AND j._lane = first.lane AND (j.run_at, j.id) > (first.run_at, first.id)
              AND NOT j._parked
            ORDER BY j.run_at, j.id LIMIT 250));
    END IF;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._expire_picked IS
    'Ends the jobs of a claim''s pick that are past their expiry. Returns whether it left some for the next claim.';
-- +goose StatementEnd

-- sql/functions/inspect/_extras_of.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._extras_of(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce(
        (SELECT f._extras FROM stint.finished_jobs AS f WHERE f.id = of_id),
        (SELECT l._extras FROM stint._live_jobs AS l WHERE l.id = of_id LIMIT 1),
        (SELECT d._extras FROM stint.dead_letters AS d WHERE d.id = of_id), '{}');
END
$$;

COMMENT ON FUNCTION stint._extras_of IS 'The _extras of a job in any state; an empty object if it has none.';
-- +goose StatementEnd

-- sql/functions/wait/_fail_waiter.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._fail_waiter(j stint.jobs, blocker_id bigint, lost boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    state text := (SELECT f.state FROM stint._blocker_facts AS f WHERE f.id = blocker_id LIMIT 1);
    why text := format('job %s, which it waited for, %s', blocker_id, CASE
        WHEN lost THEN 'is no longer on record, so nothing tells whether it succeeded'
        WHEN state = 'expired' THEN 'expired' ELSE 'was ' || state END);
BEGIN
    j.errors := coalesce(j.errors, '[]')
        || jsonb_build_object('attempt', j.attempts + 1, 'kind', 'blocker', 'error', why, 'at', clock_timestamp());
    IF lost THEN
        PERFORM stint._bury(j, 'blocker_lost', NULL, NULL);
    ELSE
        PERFORM stint._finish(j, 'cancelled', NULL);
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('cancel', j.queue, j.id, why, jsonb_build_object('blocker_id', blocker_id));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._fail_waiter IS
    'Cancels a job whose blocker will never succeed, or makes a dead letter of one whose blocker is lost. '
    'The caller has deleted it.';
-- +goose StatementEnd

-- sql/functions/enqueue/_fault.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._fault(
    queue text, payload_bytes integer, idempotency_key text, run_at timestamptz, priority integer,
    max_attempts integer, correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text
) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE
        WHEN queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN 'queue'
        WHEN payload_bytes IS NULL THEN 'payload'
        WHEN payload_bytes > 1048576 THEN 'payload_size'
        WHEN octet_length(idempotency_key) NOT BETWEEN 1 AND 512 THEN 'idempotency_key'
        WHEN run_at NOT BETWEEN '0001-01-01 00:00+00' AND '9999-12-31 00:00+00' THEN 'run_at'
        WHEN priority NOT BETWEEN -100 AND 100 THEN 'priority'
        WHEN max_attempts < 1 THEN 'max_attempts'
        WHEN octet_length(correlation_id) NOT BETWEEN 1 AND 512 THEN 'correlation_id'
        WHEN jsonb_typeof(metadata) <> 'object' THEN 'metadata'
        WHEN octet_length(metadata::text) > 16384 THEN 'metadata_size'
        WHEN octet_length(ordering_key) NOT BETWEEN 1 AND 512 THEN 'ordering_key'
        WHEN octet_length(tenant) NOT BETWEEN 1 AND 512 THEN 'tenant'
        WHEN octet_length(debounce_key) NOT BETWEEN 1 AND 512 THEN 'debounce_key'
        WHEN debounce_key IS NOT NULL AND idempotency_key IS NOT NULL THEN 'both_keys'
    END
$$;

COMMENT ON FUNCTION stint._fault IS
    'Names the first rule that a new job breaks, for stint._refuse; null if it breaks none.';
-- +goose StatementEnd

-- sql/functions/end/_finish.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._finish(j stint.jobs, new_state text, by_worker text, job_result jsonb DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF j._extras @> '{"flow": true}' AND new_state <> 'succeeded' THEN
        IF stint._begin_undo(j, jsonb_build_object('state', new_state, 'worker', by_worker)) THEN
            RETURN;
        END IF;
    END IF;
    INSERT INTO stint.finished_jobs (
        id, run_at, created_at, finished_at, _lease_token, attempts, crashes, priority, possible_duplicate,
        state, queue, payload, result, worker, producer, max_attempts, idempotency_key, correlation_id, metadata,
        ordering_key, tenant, debounce_key, errors, checkpoint, options, _extras)
    VALUES (
        j.id, j.run_at, j.created_at, clock_timestamp(), j._lease_token, j.attempts, j.crashes, j.priority,
        j.possible_duplicate, new_state, j.queue, j.payload, job_result, by_worker, j.producer, j.max_attempts,
        j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors,
        j.checkpoint, j.options, j._extras);
    PERFORM stint._on_end(ARRAY[j.id]);
END
$$;

COMMENT ON FUNCTION stint._finish IS
    'Records the end of a job that was not acknowledged, or first has a flow undone. '
    'The caller has deleted it from where it was.';
-- +goose StatementEnd

-- sql/functions/bulk/_finish_erasure.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._finish_erasure(run stint.bulk_runs) RETURNS bigint
LANGUAGE plpgsql
SET plan_cache_mode = force_custom_plan
AS $$
DECLARE
    of_tenant text := run.filter ->> 'tenant';
    of_queue text := run.filter ->> 'queue';
    whole boolean := stint._is_whole_tenant(run.filter);
    -- The jobs of which only a key, or a copy for a waiter, is left.
    remains bigint[] := ARRAY(
        SELECT o.job_id FROM stint._outcomes AS o
        WHERE whole AND o.tenant = of_tenant AND o.queue = coalesce(of_queue, o.queue)
        UNION SELECT c.job_id FROM stint._blocker_outcomes AS c
        WHERE whole AND c.tenant = of_tenant AND c.queue = coalesce(of_queue, c.queue)
          AND NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = c.job_id));
BEGIN
    PERFORM stint._unquote(ARRAY(
        SELECT f.id FROM stint._quoting_follow_ups(NULL) AS f WHERE f.job_id IN (
            SELECT to_jsonb(unnest(p.ids)) FROM stint._bulk_parts AS p WHERE p.run_id = run.id
            UNION ALL SELECT to_jsonb(unnest(remains)))));
    -- Plans of the same erasure that were never confirmed have its filter too.
    DELETE FROM stint._bulk_parts AS p USING stint.bulk_runs AS r
    WHERE p.run_id = r.id AND r.id <> run.id AND r.started_at IS NULL AND r.filter = run.filter;
    DELETE FROM stint.bulk_runs AS r WHERE r.id <> run.id AND r.started_at IS NULL AND r.filter = run.filter;
    IF NOT whole THEN
        RETURN 0;
    END IF;

    PERFORM stint._erase(remains);
    PERFORM stint._purge(remains);
    DELETE FROM stint._turns AS t WHERE t.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._turns AS l WHERE l.ordering_key <> ''
          AND NOT EXISTS (SELECT FROM stint.jobs AS j WHERE j.queue = l.queue AND j.ordering_key = l.ordering_key)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM stint.tenants AS t WHERE t.name = of_tenant AND t.queue = coalesce(of_queue, t.queue);
    DELETE FROM stint._failures AS f WHERE f.tenant = of_tenant AND f.queue = coalesce(of_queue, f.queue);
    PERFORM pg_advisory_xact_lock(1937008948, hashtext(s.queue)) FROM stint._tenant_states AS s
    WHERE s.tenant = of_tenant AND s.queue = coalesce(of_queue, s.queue);
    DELETE FROM stint._tenant_states AS s WHERE s.tenant = of_tenant AND s.queue = coalesce(of_queue, s.queue);

    IF of_queue IS NULL THEN
        UPDATE stint.bulk_runs AS r SET filter = NULL, _key = NULL
        WHERE r.id <> run.id AND r.filter ->> 'tenant' = of_tenant
          AND (r.action <> 'erase' OR r.finished_at IS NOT NULL);
        UPDATE stint.audit_log AS a SET details = a.details - '{tenant, filter}'::text[]
        WHERE of_tenant IN (a.details ->> 'tenant', a.details #>> '{filter,tenant}');
    END IF;
    RETURN (SELECT count(*) FROM stint._matching(run.filter));
END
$$;

COMMENT ON FUNCTION stint._finish_erasure IS
    'Scrubs the copies that only a scan finds, and for a whole tenant all else that names it. '
    'Returns how many jobs that tenant has had since the plan.';
-- +goose StatementEnd

-- sql/functions/end/_finish_many.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._finish_many(ids bigint[], new_state text) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    flows bigint[] := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids) AND j._extras ? 'flow');
BEGIN
    IF flows <> '{}' THEN
        PERFORM stint._finish(stint._take_idle(f.id), new_state, NULL) FROM unnest(flows) AS f (id);
        ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(flows));
    END IF;
    WITH idle AS (DELETE FROM stint.jobs AS j WHERE j.id = ANY (ids) RETURNING j.*),
         waiting AS (DELETE FROM stint._waiting_jobs AS w WHERE w.id = ANY (ids) RETURNING w.*)
    INSERT INTO stint.finished_jobs (
        id, run_at, created_at, finished_at, attempts, crashes, priority, possible_duplicate, state, queue, payload,
        producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, debounce_key, errors,
        checkpoint, options, _extras)
    SELECT j.id, j.run_at, j.created_at, now, j.attempts, j.crashes, j.priority, j.possible_duplicate, new_state,
           j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata,
           j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras
    FROM (TABLE idle UNION ALL TABLE waiting) AS j;
    PERFORM stint._on_end(ids);
END
$$;

COMMENT ON FUNCTION stint._finish_many IS 'Ends jobs that hold no lease and that the caller has locked.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._fire_schedules;

-- sql/functions/schedules/_fire_schedules.sql
-- +goose StatementBegin
-- Each plan is a row of stint._due_schedules, with the ticks that get a job, those before them that get none, and
-- the tick that comes after. Moving next_at in the transaction that enqueues is what makes a tick one job: of the
-- workers that made the same plan, one finds the row as it was. No lock is held while a worker thinks, so one that
-- freezes delays nothing.
CREATE OR REPLACE FUNCTION stint._fire_schedules(plans jsonb, OUT moved integer, OUT gaps jsonb)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    p record;
    s stint.schedules;
    tick timestamptz;
    held_up timestamptz[];
BEGIN
    moved := 0;
    gaps := '[]';
    FOR p IN
        SELECT * FROM jsonb_to_recordset(plans) AS r (
            name text, cron text, zone text, next_at timestamptz, ticks timestamptz[], then_at timestamptz,
            skipped bigint, skipped_until timestamptz)
    LOOP
        SELECT * INTO s FROM stint.schedules AS l
        WHERE l.name = p.name AND l.cron = p.cron AND l.zone = p.zone AND l.next_at = p.next_at FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        moved := moved + 1;

        IF greatest(s._planned_at, s.last_tick) > now + interval '1 minute' THEN
            s := stint._rewind_schedule(s, now);
        END IF;
        IF p.next_at < coalesce(p.ticks[1], p.then_at) THEN
            gaps := gaps || stint._note_gap(s, 'missed', p.next_at, p.skipped_until, p.skipped);
        END IF;

        -- A change of timing that raced with a tick, or a clock that went back, may have put next_at on one again.
        p.ticks := ARRAY(SELECT t FROM unnest(p.ticks) AS t
                         WHERE t > coalesce(s.last_tick, '-infinity') AND NOT t <@ s._fired ORDER BY t);
        IF s.skip_if_unfinished THEN
            held_up := p.ticks;
            IF NOT EXISTS (SELECT FROM stint._live_jobs AS j WHERE j.id = s.last_job_id) THEN
                held_up := held_up[:cardinality(held_up) - 1];
            END IF;
            p.ticks := p.ticks[cardinality(held_up) + 1:];
            IF held_up <> '{}' THEN
                s.last_skipped := held_up[cardinality(held_up)];
                gaps := gaps || stint._note_gap(s, 'unfinished', held_up[1], s.last_skipped, cardinality(held_up));
            END IF;
        END IF;

        FOREACH tick IN ARRAY p.ticks LOOP
            s.last_job_id := stint._tick_job(s, tick);
            s.last_tick := tick;
            s._last_state := NULL;
        END LOOP;
        IF p.ticks <> '{}' THEN
            SELECT range_agg(k.span) INTO s._fired
            FROM (SELECT span FROM unnest(s._fired + tstzmultirange(tstzrange(p.ticks[1], p.then_at))) AS span
                  ORDER BY span DESC LIMIT 32) AS k;
        END IF;
        UPDATE stint.schedules AS l
        SET next_at = p.then_at, _planned_at = now, _fired = s._fired, last_tick = s.last_tick,
            last_skipped = s.last_skipped, last_job_id = s.last_job_id, _last_state = s._last_state
        WHERE l.name = s.name;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._fire_schedules IS
    'Enqueues the jobs of due ticks and moves their schedules on, unless another worker has. '
    'Returns how many it moved, and their ticks that got no job. Access: worker.';
-- +goose StatementEnd

-- sql/functions/limits/_flag_depth_limit.sql
-- +goose StatementBegin
-- Logical replication copies a queue's row and not the sequence, and fires only triggers that are ALWAYS.
CREATE OR REPLACE FUNCTION stint._flag_depth_limit() RETURNS trigger
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM setval('stint._depth_limited', 1);
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._flag_depth_limit IS 'Sets stint._depth_limited, however a queue comes to have a max_depth.';

CREATE OR REPLACE TRIGGER flag_depth_limit AFTER INSERT OR UPDATE OF max_depth ON stint.queues
FOR EACH ROW WHEN (NEW.max_depth IS NOT NULL) EXECUTE FUNCTION stint._flag_depth_limit();
ALTER TABLE stint.queues ENABLE ALWAYS TRIGGER flag_depth_limit;
-- +goose StatementEnd

-- sql/functions/order/_floor.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._floor(of_queue text, key text) RETURNS TABLE (id bigint, until timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT f.id, f.until FROM stint._floors AS f
    WHERE f.queue = of_queue AND f.line = stint._digest(key) ORDER BY f.n DESC LIMIT 1
$$;

COMMENT ON FUNCTION stint._floor IS 'A line''s floor, if it has one. That of the empty key is for the queue''s turns.';
-- +goose StatementEnd

-- sql/functions/order/_floor_lock.sql
-- +goose StatementBegin
-- Lines share a few locks, since one transaction may enqueue for any number of them.
CREATE OR REPLACE FUNCTION stint._floor_lock(queue text, key text) RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT (hashtext(queue COLLATE "C") # hashtext(key COLLATE "C")) & 31
$$;

COMMENT ON FUNCTION stint._floor_lock IS 'The key of the advisory lock that guards a line''s floor.';
-- +goose StatementEnd

-- sql/functions/dead/_follow_up_started.sql
-- +goose StatementBegin
-- An attempt that was rolled back, or that sent nothing, does not count.
CREATE OR REPLACE FUNCTION stint._follow_up_started(follow_up bigint) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN coalesce(
        (SELECT j._lease_token IS NOT NULL OR j.possible_duplicate OR j.checkpoint IS NOT NULL AND j._guarantee <> 't'
         FROM stint.jobs AS j WHERE j.id = follow_up),
        (SELECT stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason)
                OR d.checkpoint IS NOT NULL AND d._guarantee <> 't'
         FROM stint.dead_letters AS d WHERE d.id = follow_up),
        (SELECT f.state = 'succeeded' OR f.possible_duplicate FROM stint.finished_jobs AS f WHERE f.id = follow_up),
        true);
END
$$;

COMMENT ON FUNCTION stint._follow_up_started IS
    'Whether a follow-up is running or may have had its effect, as one that has been pruned may.';
-- +goose StatementEnd

-- sql/functions/order/_followers.sql
-- +goose StatementBegin
-- A run must leave no gap, so it ends before the first job of its line that is locked, or that would need a closer
-- look from stint._sift.
CREATE OR REPLACE FUNCTION stint._followers(
    heads tid[], now timestamptz, longest integer, most integer, byte_budget integer, OUT tids tid[], OUT bytes bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    each_run integer := least(longest - 1, most / cardinality(heads));
BEGIN
    WITH next AS MATERIALIZED (
        SELECT h.id AS head, n.ctid, n.id, n._bytes,
               n._lane = h._lane AND n.run_at <= now AND n.crashes = 0 AND n._lease_token IS NULL
                   AND num_nonnulls(n.debounce_key, n.options) = 0 AS simple
        FROM stint.jobs AS h,
        LATERAL (SELECT j.ctid, j.* FROM stint.jobs AS j
                 WHERE j.queue = h.queue AND j.ordering_key = h.ordering_key AND NOT j._head AND j.id <> h.id
                   AND j.id >= coalesce((SELECT f.id FROM stint._floor(h.queue, h.ordering_key) AS f
                                         WHERE f.until > now), 0)
                   AND (j._parked OR j._guarantee IS NOT NULL OR j.run_at <= now)
                 ORDER BY j.ordering_key, j._head DESC, j.id LIMIT each_run) AS n
        WHERE h.ctid = ANY (heads) AND h.crashes = 0
    ), locked AS MATERIALIZED (
        SELECT j.ctid FROM stint.jobs AS j
        WHERE j.ctid = ANY (ARRAY(SELECT n.ctid FROM next AS n WHERE n.simple)) FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(r.ctid), coalesce(sum(r._bytes), 0) INTO tids, bytes
    FROM (SELECT n.ctid, n._bytes, bool_and(n.ctid IN (TABLE locked)) OVER run AS unbroken,
                 sum(n._bytes) OVER run <= byte_budget / cardinality(heads) AS fits
          FROM next AS n WINDOW run AS (PARTITION BY n.head ORDER BY n.id)) AS r
    WHERE r.unbroken AND r.fits;
END
$$;

COMMENT ON FUNCTION stint._followers IS
    'Locks the jobs that are next in line behind those that a claim is about to lease, to be run in the same batch.';
-- +goose StatementEnd

-- sql/functions/dead/_forget_dead.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._forget_dead(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    gone record;
BEGIN
    -- A locked row is being deleted by an open transaction that cancels the follow-up.
    DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
        SELECT l.job_id FROM stint._follow_ups AS l
        WHERE l.job_id = ANY (ids) AND l.succeeded_at IS NULL FOR UPDATE SKIP LOCKED));
    FOR gone IN
        WITH deleted AS (
            DELETE FROM stint._dead_keys AS k WHERE k.job_id = ANY (ids) AND NOT k.overtakes RETURNING k.queue, k.key
        )
        SELECT DISTINCT * FROM deleted
    LOOP
        -- The row of a job that overtook is needed only while an older dead letter has its key.
        DELETE FROM stint._dead_keys AS k
        WHERE k.queue = gone.queue AND k.key = gone.key AND k.overtakes AND k.job_id <= coalesce((
            SELECT min(d.job_id) FROM stint._dead_keys AS d
            WHERE d.queue = gone.queue AND d.key = gone.key AND NOT d.overtakes), 9223372036854775807);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._forget_dead IS 'Removes what stint._bury noted of jobs that are no longer dead letters.';
-- +goose StatementEnd

-- sql/functions/enqueue/_free_key.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._free_key(queue text, key text, job_id bigint, in_history boolean DEFAULT false)
RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    earlier text[];
    topic text;
BEGIN
    DELETE FROM stint._keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
    RETURNING k.moved_from INTO earlier;
    IF NOT FOUND THEN
        DELETE FROM stint._topic_keys AS k WHERE k.queue = queue AND k.key = key AND k.job_id = job_id
        RETURNING k.moved_from, k.topic INTO earlier, topic;
    END IF;
    IF FOUND AND in_history THEN
        PERFORM stint._release_key(job_id, queue, key, topic, is_unique => false);
    END IF;
    IF earlier IS NOT NULL THEN
        PERFORM stint._free_key(e, key, job_id) FROM unnest(earlier) AS e;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._free_key IS
    'Frees a job''s idempotency key, also in the queues that the job was moved out of. '
    'If the job is in the history, stint.find goes on finding it.';
-- +goose StatementEnd

-- sql/functions/wait/_free_waiters.sql
-- +goose StatementBegin
-- This runs in the acknowledgement's transaction, which may be the application's. So it does only what needs no lock
-- on another blocker, for a bounded number of waiters, and leaves the rest to a note.
CREATE OR REPLACE FUNCTION stint._free_waiters(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    most integer := cardinality(ids) + 100;
    -- With one snapshot for the whole transaction, it would not see a watch that a worker has set up since.
    blind boolean := current_setting('transaction_isolation') <> 'read committed';
    watches integer;
    freed bigint[];
BEGIN
    SELECT count(*), array_agg(w.job_id) FILTER (WHERE w.decisive) INTO watches, freed
    FROM (SELECT l.job_id, l.decisive FROM stint._watches AS l
          WHERE NOT blind AND l.watched = ANY (ids) LIMIT most) AS w;
    freed := CASE WHEN freed IS NULL THEN '{}' ELSE stint._release_waiters(freed) END;

    IF blind OR watches = most OR watches > cardinality(freed) THEN
        INSERT INTO stint._wait_notes (kind, job_id, queue)
        SELECT 'ended', i.id, '' FROM unnest(ids) AS i (id)
        WHERE blind OR (SELECT true FROM stint._watches AS w WHERE w.watched = i.id LIMIT 1);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._free_waiters IS 'Acts on the success of these marked jobs.';
-- +goose StatementEnd

-- sql/functions/inspect/_get.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._get(job_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
AS $$
#variable_conflict use_variable
BEGIN
    RETURN stint._decodable(coalesce(
        (SELECT to_jsonb(j) || stint._job_facts(job_id) FROM stint.all_jobs AS j WHERE j.id = job_id),
        (SELECT jsonb_build_object('id', o.job_id, 'queue', o.queue, 'state', o.state, 'result', o.result,
                                   'idempotency_key', o.key, 'finished_at', o.completed_at)
         FROM stint._outcomes AS o WHERE o.job_id = job_id))) || stint._wait_facts(job_id);
END
$$;

COMMENT ON FUNCTION stint._get IS
    'A job''s row of stint.all_jobs as JSON, or what its key has kept of it; else null. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/access/_grantees.sql
-- +goose StatementBegin
-- In the database that recorded it, a role is known by its oid: it keeps its access through a rename,
-- and a new role with a dropped one's name gets none. pg_upgrade and physical copies keep the oids of
-- both roles and tables. In a restored or replicated row only the name means anything.
CREATE OR REPLACE FUNCTION stint._grantees() RETURNS TABLE (recorded_as text, access text, role_id oid, stale boolean)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN QUERY
    SELECT a.role, a.access, r.oid,
           g.dropped IS TRUE
           OR r.oid IS NOT NULL
              AND (r.rolname::text, r.oid, a.tableoid) IS DISTINCT FROM (a.role, a.role_id, a.table_id)
    FROM stint._access AS a
    CROSS JOIN LATERAL (
        SELECT a.table_id = a.tableoid AND NOT EXISTS (SELECT FROM pg_roles AS o WHERE o.oid = a.role_id),
               -- A copy's table may get the same oid by chance, so a renamed role must have its grant too.
               a.table_id = a.tableoid AND a.role_id IN (
                   SELECT (aclexplode(n.nspacl)).grantee FROM pg_namespace AS n WHERE n.nspname = 'stint')
    ) AS g (dropped, by_oid)
    LEFT JOIN pg_roles AS r
      ON g.dropped IS NOT TRUE AND CASE WHEN g.by_oid THEN r.oid = a.role_id ELSE r.rolname::text = a.role END;
END
$$;

COMMENT ON FUNCTION stint._grantees IS
    'Each row of stint._access with the role that it now stands for, if any, and whether the row is out of date.';
-- +goose StatementEnd

-- sql/functions/order/_hand_off.sql
-- +goose StatementBegin
-- A line's next job would wait for the acknowledgement to commit, and then for a claim. A worker with slots to spare
-- sends this along with the acknowledgement instead. It needs no stint._lock_lines: until this transaction commits,
-- every other still sees the job that has ended as first in the line.
--
-- It takes only a job that needs no closer look, of a queue with no limits. Otherwise the turn stays for a claim.
CREATE OR REPLACE FUNCTION stint._hand_off(
    claimer bigint, token bigint, lease_seconds double precision, of_queue text, guarantee "char", key text
) RETURNS TABLE (id bigint, payload jsonb, run_at timestamptz, created_at timestamptz, idempotency_key text,
                 details jsonb)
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
    turn tid;
    next tid;
BEGIN
    -- Without a turn of its own, this transaction has ended no job of the line.
    SELECT (SELECT t.ctid FROM stint._turns AS t
            WHERE t.queue = of_queue AND t.ordering_key = key AND t.xmin = pg_current_xact_id()::xid
            ORDER BY t.id DESC LIMIT 1), j.ctid
    INTO turn, next FROM stint.jobs AS j
    WHERE j.ctid = (SELECT f.tid FROM stint._line_front(of_queue, key, now) AS f)
      AND j._parked AND j.run_at <= now AND j.crashes = 0
      AND num_nonnulls(j._guarantee, j.tenant, j.debounce_key, j.checkpoint, j.options) = 0
      AND NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = of_queue AND stint._is_restricted(q))
      AND (SELECT true FROM stint._cancellations AS c WHERE c.job_id = j.id LIMIT 1) IS NULL
    FOR UPDATE SKIP LOCKED;
    IF turn IS NULL THEN
        RETURN;
    ELSIF guarantee <> 't' THEN
        PERFORM stint._lease_durability(true);
    END IF;

    RETURN QUERY
    WITH taken AS (DELETE FROM stint._turns AS t WHERE t.ctid = turn)
    UPDATE stint.jobs AS j
    SET leased_until = now + make_interval(secs => lease_seconds), _lease_token = token, worker_id = claimer,
        _guarantee = guarantee, _parked = false, _head = true
    WHERE j.ctid = next
    RETURNING j.id, j.payload, j.run_at, j.created_at, j.idempotency_key, stint._worker_details(j, NULL);
END
$$;

COMMENT ON FUNCTION stint._hand_off IS
    'Leases the next job of a line whose first this transaction has just acknowledged. Access: worker.';
-- +goose StatementEnd

-- sql/functions/claim/_heartbeat.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/flow/_held_flows.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._held_flows() RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    RETURN (
        SELECT coalesce(json_agg(h), '[]') FROM (
            SELECT w.id, w.queue, min(c.child_id) AS dead_id, w._extras ? 'undoing' AS undoing,
                   count(*) OVER (PARTITION BY w.queue) AS flows,
                   row_number() OVER (PARTITION BY w.queue ORDER BY w.id) AS n
            FROM stint._children AS c JOIN stint._waiting_jobs AS w ON w.id = c.flow_id
            WHERE c.state = 'dead' AND CASE
                WHEN w._extras ? 'undoing' THEN c.reason = 'outcome_unknown' OR c.n = 0 AND c.reason <> 'unrecorded'
                ELSE c.answered_at IS NULL AND c.step = ANY ((
                    SELECT s.awaits FROM stint._steps AS s
                    WHERE s.job_id = w.id AND s.seq = (w._extras -> 'awaits')::integer)::integer[]) END
            GROUP BY w.id ORDER BY w.id) AS h
        WHERE h.n <= 5);
END
$$;

COMMENT ON FUNCTION stint._held_flows IS
    'The five oldest flows of each queue that wait for a dead child or a dead undo job, and how many do. '
    'Access: reader.';
-- +goose StatementEnd

-- sql/functions/order/_held_lines.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._held_lines(of_queue text) RETURNS TABLE (key text)
LANGUAGE sql STABLE
AS $$
    SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = of_queue AND d.holds_line
    UNION ALL
    SELECT w.ordering_key FROM stint._waiting_jobs AS w WHERE w.queue = of_queue AND w._head
$$;

COMMENT ON FUNCTION stint._held_lines IS 'The ordering keys whose turn a dead letter or a waiting flow has.';
-- +goose StatementEnd

-- sql/functions/inspect/_history.sql
-- +goose StatementBegin
-- Nothing samples a queue's backlog, so that it is known also for times when no worker ran. The
-- backlog at a past moment is the attempts that were due by then and had not ended: those still in
-- stint.jobs, and those that the statistics show ending later.
CREATE OR REPLACE FUNCTION stint._history(of_queue text, step interval, steps integer) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    most CONSTANT integer := 20000;
    now timestamptz := statement_timestamp();
    latest timestamptz := date_bin(step, now, 'epoch');
    earliest timestamptz := latest - (steps - 1) * step;
    source text := CASE WHEN step < interval '1 hour' THEN 'minute' ELSE 'hour' END;
    share double precision := stint._sample_share('stint.jobs');
    lanes smallint[] := stint._lanes(of_queue);
BEGIN
    RETURN (
        WITH counted AS MATERIALIZED (
            (SELECT j.run_at, j.created_at, j.attempts, true AS counts FROM stint.jobs AS j
             WHERE j.queue = of_queue AND j._lane = ANY (lanes) AND j.run_at <= now AND NOT j._parked)
            UNION ALL
            (SELECT j.run_at, j.created_at, j.attempts, j._parked FROM stint.jobs AS j
             WHERE j.queue = of_queue AND j.ordering_key IS NOT NULL)
            LIMIT most + 1
        ), too_many AS (
            SELECT count(*) > most AS yes FROM counted
        ), live AS MATERIALIZED (
            SELECT date_bin(step, greatest(j.run_at, j.created_at, earliest - step), 'epoch') AS at,
                   sum(j.weight) AS due, sum(j.weight) FILTER (WHERE j.attempts = 0) AS arrived
            FROM (SELECT c.run_at, c.created_at, c.attempts, 1 AS weight FROM counted AS c
                  WHERE c.counts AND NOT (SELECT t.yes FROM too_many AS t)
                  UNION ALL
                  SELECT j.run_at, j.created_at, j.attempts, 1 / share
                  FROM stint.jobs AS j TABLESAMPLE SYSTEM (100 * share) REPEATABLE (0)
                  WHERE j.queue = of_queue AND j.run_at <= now AND (SELECT t.yes FROM too_many AS t)) AS j
            GROUP BY 1
        ), ended AS MATERIALIZED (
            SELECT date_bin(step, s.at, 'epoch') AS at, sum(s.arrived) AS arrived,
                   sum(s.succeeded) AS succeeded, sum(s.retried) AS retried,
                   sum(s.died) AS died, sum(s.leases_lost) AS leases_lost,
                   sum(s.succeeded + s.retried + s.died + s.discarded + s.expired + s.cancelled
                       - s.arrived - s.due_again) AS drained,
                   stint._percentiles(array_agg(s.wait)) AS wait, stint._percentiles(array_agg(s.run)) AS run
            FROM (SELECT l.at, l.arrived, l.due_again, l.expired, l.cancelled, l.succeeded, l.retried, l.died,
                         l.discarded, l.leases_lost, l.wait, l.run
                  FROM stint._statistics AS l WHERE l.period = source AND l.queue = of_queue
                  UNION ALL
                  -- With no worker, these wait to be added.
                  SELECT c.at, c.arrived, c.due_again, c.expired, c.cancelled, 0, 0, 0, 0, 0, NULL, NULL
                  FROM stint._expiry_counts AS c WHERE c.queue = of_queue) AS s
            WHERE s.at >= earliest
            GROUP BY 1
        ), points AS (
            SELECT t.at, round(coalesce(l.arrived, 0) + coalesce(e.arrived, 0))::bigint AS arrived,
                   coalesce(e.succeeded, 0) AS succeeded, coalesce(e.retried, 0) AS retried,
                   coalesce(e.died, 0) AS died,
                   coalesce(e.leases_lost, 0) AS leases_lost,
                   greatest(0, round(coalesce(sum(l.due) OVER (ORDER BY t.at), 0) + coalesce(
                       sum(e.drained) OVER (ORDER BY t.at ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING), 0))
                   )::bigint AS backlog,
                   (e.wait).p50 AS wait_p50_seconds, (e.wait).p99 AS wait_p99_seconds,
                   (e.run).p50 AS run_p50_seconds, (e.run).p99 AS run_p99_seconds
            FROM generate_series(earliest - step, latest, step) AS t (at)
            LEFT JOIN live AS l ON l.at = t.at
            LEFT JOIN ended AS e ON e.at = t.at
        )
        SELECT jsonb_build_object(
            'queue', of_queue, 'step_seconds', date_part('epoch', step), 'until', now,
            'estimated', share < 1 AND (SELECT t.yes FROM too_many AS t), 'points', jsonb_agg(p ORDER BY p.at))
        FROM points AS p WHERE p.at >= earliest);
END
$$;

COMMENT ON FUNCTION stint._history IS
    'A queue''s recent past in equal steps, the last of which is under way. Access: reader.';
-- +goose StatementEnd

-- sql/functions/claim/_hold_leases.sql
-- +goose StatementBegin
-- Above READ COMMITTED, an acknowledgement fails if its job's row has changed since the transaction's snapshot, as
-- it does at each renewal. So such a transaction locks the row first. stint._heartbeat and stint._rescue skip a locked
-- row, and the transaction's timeouts end a holder that has frozen.
CREATE OR REPLACE FUNCTION stint._hold_leases(ids bigint[], tokens bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
BEGIN
    IF cardinality(ids) > (SELECT count(*) FROM (
        SELECT FROM stint.jobs AS j WHERE j.id = ANY (ids) AND j._lease_token = tokens[width_bucket(j.id, ids)]
        FOR UPDATE) AS l)
    THEN
        RAISE EXCEPTION 'a job is no longer leased to this attempt' USING ERRCODE = 'ST410';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._hold_leases IS
    'Locks the rows of leased jobs, given by ascending id, or raises if a lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/repair/_index_audit.sql
-- +goose StatementBegin
-- Schema version 2 kept no stint._unsuccessful and no stint._quoted_errors, but its audit log has what they need.
CREATE OR REPLACE FUNCTION stint._index_audit(batch bigint, wait boolean) RETURNS integer
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    newest bigint;
    oldest bigint;
    entries integer;
BEGIN
    IF wait THEN
        SELECT u.last_id INTO newest FROM stint._unindexed_audit AS u ORDER BY 1 FOR UPDATE;
    ELSE
        SELECT u.last_id INTO newest FROM stint._unindexed_audit AS u ORDER BY 1 FOR UPDATE SKIP LOCKED;
    END IF;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;

    WITH page AS MATERIALIZED (
        SELECT a.id, a.job_id, a.action, a.details #>> '{old_payload,job_id}' AS quoted,
               a.details #>> '{old_payload,last_error}' <> '' AS quotes
        FROM stint.audit_log AS a WHERE a.id <= newest ORDER BY a.id DESC LIMIT batch
    ), unsuccessful AS (
        INSERT INTO stint._unsuccessful (job_id, state, queue)
        SELECT f.id, f.state, f.queue FROM stint.finished_jobs AS f
        WHERE f.id = ANY (ARRAY(SELECT p.job_id FROM page AS p WHERE p.action IN ('cancel', 'discard')))
          AND f.state <> 'succeeded'
        ON CONFLICT DO NOTHING
    ), quoted AS (
        INSERT INTO stint._quoted_errors (job_id, entry_id)
        SELECT p.quoted::bigint, p.id FROM page AS p WHERE p.quotes AND p.quoted ~ '^[0-9]{1,18}$'
    )
    SELECT min(p.id), count(*) INTO oldest, entries FROM page AS p;

    IF entries = batch THEN
        UPDATE stint._unindexed_audit AS u SET last_id = oldest - 1 WHERE u.last_id = newest;
    ELSE
        DELETE FROM stint._unindexed_audit AS u WHERE u.last_id = newest;
    END IF;
    RETURN entries;
END
$$;

COMMENT ON FUNCTION stint._index_audit IS
    'Reads the next audit entries from before the upgrade, or with a null batch all, and returns how many.';
-- +goose StatementEnd

-- sql/functions/enqueue/_inherit_tenant.sql
-- +goose StatementBegin
-- A worker sets stint.tenant in a transactional handler's transaction, as it does stint.correlation_id. A Go handler
-- that enqueues on another connection passes its tenant along instead.
CREATE OR REPLACE FUNCTION stint._inherit_tenant(j stint.jobs, tenant text) RETURNS stint.jobs
LANGUAGE plpgsql
AS $$
BEGIN
    IF octet_length(tenant) > 512 THEN
        PERFORM stint._refuse('tenant');
    END IF;
    j.tenant := tenant;
    -- For stint._named_tenant. A job with no key has no use for it, and stays plain.
    IF num_nonnulls(j.idempotency_key, j.debounce_key, j.options -> 'unique_key') > 0 THEN
        j._extras := coalesce(j._extras, '{}') || '{"inherited_tenant": true}';
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._inherit_tenant IS 'Gives a new job that names no tenant that of the job that enqueues it.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._insert_job;

-- sql/functions/enqueue/_insert_job.sql
-- +goose StatementBegin
-- Every single job that misses the fast path is inserted here: enqueued, replayed, scheduled or a follow-up. Fields
-- that j leaves null get their defaults.
CREATE OR REPLACE FUNCTION stint._insert_job(j stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    IF j.options ? 'after' THEN
        RETURN stint._insert_waiter(j);
    END IF;
    INSERT INTO stint.jobs AS l (
        id, run_at, created_at, _bytes, priority, _lane, possible_duplicate, _head, _wakes, _follow_up,
        queue, payload, producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant,
        debounce_key, _open_debounce, errors, checkpoint, options, _extras)
    VALUES (
        coalesce(j.id, nextval('stint._job_ids')), coalesce(j.run_at, now), coalesce(j.created_at, now),
        coalesce(j._bytes, octet_length(j.payload::text)), coalesce(j.priority, 0), stint._lane(j.priority, j.tenant),
        j.possible_duplicate IS TRUE, j._head IS TRUE, j._wakes IS NOT FALSE, j._follow_up IS TRUE,
        j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id, j.metadata, j.ordering_key,
        j.tenant, j.debounce_key, j._open_debounce, j.errors, j.checkpoint, j.options, j._extras)
    -- Only a debounced job can conflict; see stint._debounce_slot. DO UPDATE ... WHERE false locks the other job
    -- without changing it. A claim takes its job out of the open slot under the same lock, so this either locks a
    -- job that no worker has read, or inserts a new one. SELECT FOR UPDATE could also lock one that was just
    -- claimed.
    ON CONFLICT (queue, _open_debounce) WHERE _open_debounce IS NOT NULL DO UPDATE SET _bytes = l._bytes WHERE false
    RETURNING l.id INTO j.id;

    IF FOUND AND j.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(j);
    END IF;
    IF j.ordering_key IS NOT NULL AND j.id IS NOT NULL THEN
        PERFORM stint._join_lines(ARRAY[j.queue], ARRAY[j.ordering_key], ARRAY[j.id]);
    END IF;
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._insert_job IS
    'Inserts a job and returns its id. If another has its debounce slot, it locks that one and returns null.';
-- +goose StatementEnd

-- sql/functions/enqueue/_insert_unique.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._insert_unique(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    holder bigint := stint._take_unique_key(j.id, j.queue, j.options ->> 'unique_key', topic);
BEGIN
    IF holder = j.id THEN
        IF topic IS NOT NULL THEN
            j._extras := coalesce(j._extras, '{}') || jsonb_build_object('topic', topic);
        END IF;
        RETURN stint._insert_job(j);
    END IF;
    PERFORM stint._check_holder(holder, stint._named_tenant(j.tenant, j._extras));
    PERFORM stint._await_standby();
    RETURN holder;
END
$$;

COMMENT ON FUNCTION stint._insert_unique IS
    'Inserts a job unless a live one has its unique key, and returns the id of either.';
-- +goose StatementEnd

-- sql/functions/wait/_insert_waiter.sql
-- +goose StatementBegin
-- The list of blockers is not stored with the job. So a job with no other option is a plain one once it is released,
-- which takes the fast paths and which any worker may run.
CREATE OR REPLACE FUNCTION stint._insert_waiter(j stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    blockers bigint[];
BEGIN
    SELECT ARRAY(SELECT jsonb_array_elements_text(j.options -> 'after')::bigint),
           nullif(j.options - '{after, regardless}'::text[], '{}'),
           CASE WHEN j.options ? 'regardless' THEN coalesce(j._extras, '{}') || '{"regardless": true}'
                ELSE j._extras END,
           coalesce(j.id, nextval('stint._job_ids')), coalesce(j.run_at, now), coalesce(j.created_at, now),
           coalesce(j._bytes, octet_length(j.payload::text)), coalesce(j.priority, 0),
           stint._lane(j.priority, j.tenant), j.possible_duplicate IS TRUE, j._follow_up IS TRUE, j._head IS TRUE,
           false, 0, 0
    INTO blockers, j.options, j._extras, j.id, j.run_at, j.created_at, j._bytes, j.priority, j._lane,
         j.possible_duplicate, j._follow_up, j._head, j._parked, j.attempts, j.crashes;

    IF j.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(j);
    END IF;
    PERFORM stint._start_waiting(j, blockers);
    RETURN j.id;
END
$$;

COMMENT ON FUNCTION stint._insert_waiter IS 'stint._insert_job for a job that has the option after.';
-- +goose StatementEnd

-- sql/functions/enqueue/_is_duration.sql
-- +goose StatementBegin
-- Postgres reads far more than this, by guessing: "1,5 hours" is a day and five hours, "1:30" is an
-- hour and a half, "300" is seconds and "1M" is a minute.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_duration(given text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    -- The usual forms come first, because the patterns would add a third to the cost of a bulk enqueue.
    SELECT ltrim(replace(given COLLATE "C", ' hours ', ''), '0123456789.')
           IN (' seconds', ' minutes', ' hours', ' days')
        OR given COLLATE "C" ~ '^P[-0-9.YMWDTHS]+$'
        OR given COLLATE "C" ~* '(?x)^[ ]*(?:@[ ])?(?: 0
               | (?: [-+]?(?:[0-9]+(?:[.][0-9]+)? | [.][0-9]+) [ ]*
                     (?: us | ms | [mu]?secs? | (?:micro|milli)?seconds? | [smhdwy] | mins? | minutes? | hrs? | hours?
                       | days? | weeks? | mons? | months? | yrs? | years? | decades? | century | centuries )
                     (?:,?[ ]+)? )+
                 (?:[-+]?[0-9]+:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)? | ago)?
               | (?:[-+][0-9]+-[0-9]+[ ])? (?:[-+]?[0-9]+[ ])? [-+]?[0-9]+:[0-9]{2}:[0-9]{2}(?:[.][0-9]+)?
               )[ ]*$'
           -- Under IntervalStyle sql_standard, a minus in front goes for the numbers after it too.
           AND given COLLATE "C" !~ '[0-9] *M(?![A-Za-z])|^[ @]*-.*[A-Za-z ][0-9.:]*[1-9]'
$$;

COMMENT ON FUNCTION stint._is_duration IS
    'Whether text has the form of an interval that means the same in every session, with a unit for each number.';
-- +goose StatementEnd

-- sql/functions/inspect/_is_live.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._is_live(state text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT state IN ('waiting', 'scheduled', 'ready', 'running')
$$;

COMMENT ON FUNCTION stint._is_live IS
    'Whether a job in this state may yet run, with no help from an operator. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/claim/_is_plain.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_plain(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes = 0 AND NOT j.possible_duplicate
       AND num_nonnulls(j.errors, j.max_attempts, j.correlation_id, j.metadata, j.debounce_key, j.checkpoint,
                        j.options) = 0
       AND (j._extras <@ '{"breaker": true, "linked": true}') IS NOT FALSE
$$;

COMMENT ON FUNCTION stint._is_plain IS
    'Whether a job has no past and no option, apart from an idempotency key, an ordering key and what its lane tells.';
-- +goose StatementEnd

-- sql/functions/claim/_is_restricted.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_restricted(q stint.queues) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT q.paused OR num_nonnulls(q.limit_group, q.max_running, q.max_running_per_tenant, q.rate, q.rate_per_tenant,
                                    q.break_after) > 0
$$;

COMMENT ON FUNCTION stint._is_restricted IS 'Whether a queue has a setting that only stint._claim knows how to obey.';
-- +goose StatementEnd

-- sql/functions/enqueue/_is_time.sql
-- +goose StatementBegin
-- Postgres reads far more than this, by guessing: with no zone it takes the session's, 03/04/2027
-- follows DateStyle, "IST" follows timezone_abbreviations, and "UTC+2" is two hours west.
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._is_time(given text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    -- RFC 3339 comes first, because the pattern would add a quarter to the cost of a bulk enqueue.
    SELECT given COLLATE "C" LIKE '20__-__-__T__:__:__%'
           AND ltrim(substr(given, 20), '0123456789.') COLLATE "C" LIKE ANY ('{Z,+__:__,-__:__}')
        OR given COLLATE "C" ~* '(?x)^[ ]*(?:now
        | (?: [0-9]{4}-[0-9]{1,2}-[0-9]{1,2} | [0-9]{4}/[0-9]{2}/[0-9]{2} | [0-9]{8}
            | (?:[a-z]{3,9},?[ ])? (?:[0-9]{1,2}[ ][a-z]{3,9} | [a-z]{3,9}[ ][0-9]{1,2},?) [ ][0-9]{4} )
          (?: Z | [ ](?:UTC|GMT)
            | [T ] (?:[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)? | [0-9]{6}) (?:[ ]?[AP]M)?
              (?: [ ]?(?:Z | UTC | GMT | [-+](?:[0-9]{1,2}(?::[0-9]{2}){0,2} | [0-9]{4}))
                | [ ][a-z]+/[a-z_/-]+ ) )
        )[ ]*$'
$$;

COMMENT ON FUNCTION stint._is_time IS
    'Whether text has the form of a time that means the same in every session: '
    'the year in full, the month beyond doubt, and a zone. Access: producer.';
-- +goose StatementEnd

-- sql/functions/bulk/_is_whole_tenant.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._is_whole_tenant(filter jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT filter ? 'tenant' AND filter - 'tenant' - 'queue' = '{}'
$$;

COMMENT ON FUNCTION stint._is_whole_tenant IS 'Whether a filter selects all of a tenant, in one queue or in every one.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._items;

-- sql/functions/enqueue/_items.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._items(jobs jsonb, now timestamptz)
RETURNS TABLE (
    n bigint, queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer,
    max_attempts integer, correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    options jsonb, item jsonb
)
LANGUAGE sql STABLE
AS $$
    SELECT e.n, e.item ->> 'queue', coalesce(e.item -> 'payload', '{}'), e.item ->> 'idempotency_key',
           -- In UTC, or the length of a day would depend on the session's zone.
           coalesce((e.item ->> 'run_at')::timestamptz,
                    (now AT TIME ZONE 'UTC' + (e.item ->> 'delay')::interval) AT TIME ZONE 'UTC', now),
           -- Through text, which takes 5.0 once it is trimmed, and refuses the 5.5 that a cast would round.
           trim_scale((e.item ->> 'priority')::numeric)::text::integer,
           trim_scale((e.item ->> 'max_attempts')::numeric)::text::integer, e.item ->> 'correlation_id',
           nullif(e.item -> 'metadata', 'null'), e.item ->> 'ordering_key', e.item ->> 'tenant',
           e.item ->> 'debounce_key',
           nullif(e.item - '{queue, payload, idempotency_key, run_at, delay, priority, max_attempts, correlation_id,
                             metadata, ordering_key, tenant, debounce_key}'::text[], '{}'),
           e.item
    FROM jsonb_array_elements(jobs) WITH ORDINALITY AS e (item, n)
$$;

COMMENT ON FUNCTION stint._items IS 'The argument of stint.enqueue_many as rows.';
-- +goose StatementEnd

-- sql/functions/inspect/_job_facts.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._job_facts(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    extras jsonb := stint._extras_of(of_id);
    running stint._progress;
    parent record;
BEGIN
    SELECT p.* INTO running FROM stint._progress AS p JOIN stint.jobs AS j ON j.id = of_id AND j._lease_token = p.token
    WHERE p.job_id = of_id;
    SELECT c.flow_id, s.name INTO parent
    FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
    WHERE c.child_id = of_id;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'flow_id', parent.flow_id, 'flow_step', parent.name,
        'cancel_requested', (SELECT true FROM stint._cancellations AS c JOIN stint._live_jobs AS j ON j.id = of_id
                             WHERE c.job_id = of_id LIMIT 1),
        'rerun_of', extras -> 'rerun_of', 'rerun_as', extras -> 'rerun_as',
        'progress', CASE WHEN running.done IS NOT NULL
                         THEN jsonb_build_object('done', running.done, 'total', running.total) END))
        || CASE WHEN running.checkpoint IS NULL THEN '{}' ELSE jsonb_build_object('checkpoint', running.checkpoint) END;
END
$$;

COMMENT ON FUNCTION stint._job_facts IS 'The fields of stint._get that are no columns of stint.all_jobs.';
-- +goose StatementEnd

-- sql/functions/dead/_job_of.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._job_of(d stint.dead_letters) RETURNS stint.jobs
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT d.id, d.run_at, d.created_at, d.attempts, d.crashes, d.priority, d.possible_duplicate, d._lease_token,
           d.queue, d.payload, d.producer, d.max_attempts, d.idempotency_key, nullif(d.correlation_id, d.id::text),
           d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.errors, d.checkpoint, d.options, d._extras,
           d._follow_up, d.holds_line
    INTO j.id, j.run_at, j.created_at, j.attempts, j.crashes, j.priority, j.possible_duplicate, j._lease_token,
         j.queue, j.payload, j.producer, j.max_attempts, j.idempotency_key, j.correlation_id,
         j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.errors, j.checkpoint, j.options, j._extras,
         j._follow_up, j._head;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._job_of IS 'The job that a dead letter was.';
-- +goose StatementEnd

-- sql/functions/control/_jobs_with_key.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._jobs_with_key(queues text[], of_key text) RETURNS TABLE (id bigint, queue text)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    slot text := stint._debounce_slot(of_key, NULL);
BEGIN
    RETURN QUERY
    SELECT k.job_id, k.queue FROM stint._keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._topic_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._unique_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    SELECT k.job_id, k.queue FROM stint._ended_keys AS k WHERE k.queue = ANY (queues) AND k.key = of_key
    UNION ALL
    -- Every slot of the key, under any topic, is in this range.
    SELECT j.id, j.queue FROM stint.jobs AS j
    WHERE j.queue = ANY (queues) AND j._open_debounce >= slot AND j._open_debounce < slot || E'\x1fu'
      AND j.debounce_key = of_key;
END
$$;

COMMENT ON FUNCTION stint._jobs_with_key IS
    'Every job of these queues that stint.find could reach by a key, under any topic. One may be listed twice.';
-- +goose StatementEnd

-- sql/functions/repair/_join_citus.sql
-- +goose StatementBegin
-- Only a database with Citus pays for these triggers. Whatever changes or signals a job writes to one of the tables.
CREATE OR REPLACE FUNCTION stint._join_citus() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY '{jobs, _waiting_jobs, finished_jobs, _signals, _cancellations, audit_log}'::text[] LOOP
        EXECUTE format('CREATE OR REPLACE TRIGGER two_phase BEFORE INSERT OR UPDATE OR DELETE ON stint.%I '
                       'FOR EACH STATEMENT EXECUTE FUNCTION stint._ask_two_phase()', name);
    END LOOP;
    PERFORM citus_add_local_table_to_metadata('stint._two_phase');
END
$$;

COMMENT ON FUNCTION stint._join_citus IS 'Has every transaction that changes a job call stint._ask_two_phase.';
-- +goose StatementEnd

-- sql/functions/order/_join_lines.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._join_lines(queues text[], keys text[], ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(1937008949, stint._floor_lock(j.queue, j.key))
    FROM unnest(queues, keys) AS j (queue, key) WHERE j.key IS NOT NULL;
    PERFORM stint._drop_floors(queues, keys, ids);
END
$$;

COMMENT ON FUNCTION stint._join_lines IS
    'Makes sure that no floor hides these jobs, which this transaction adds to their lines or gives a new time.';
-- +goose StatementEnd

-- sql/functions/wait/_keep_blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._keep_blockers() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    kept bigint[];
BEGIN
    IF (SELECT true FROM stint._blockers AS e ORDER BY e.job_id LIMIT 1) IS NULL THEN
        RETURN NULL;
    ELSIF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.finished_jobs AS f
        WHERE f.id IN (SELECT e.job_id FROM stint._blockers AS e UNION SELECT e.blocker_id FROM stint._blockers AS e);
        RETURN NULL;
    END IF;

    kept := ARRAY(SELECT g.id FROM gone AS g
                  WHERE (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = g.id LIMIT 1));
    DELETE FROM stint._blocker_outcomes AS c WHERE c.job_id = ANY (kept);
    INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
    SELECT g.id, g.queue, g.tenant, g.state, g.result FROM gone AS g WHERE g.id IN (SELECT unnest(kept));

    INSERT INTO stint._pruned_waiters (job_id)
    SELECT g.id FROM gone AS g WHERE (SELECT true FROM stint._blockers AS e WHERE e.job_id = g.id LIMIT 1)
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._keep_blockers IS
    'As history is deleted, keeps the states and results of blockers, and lists waiters for stint._prune_blockers.';

CREATE OR REPLACE TRIGGER keep_blockers AFTER DELETE ON stint.finished_jobs REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_blockers();

CREATE OR REPLACE TRIGGER keep_all_blockers BEFORE TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_blockers();
-- +goose StatementEnd

-- sql/functions/end/_keep_outcome.sql
-- +goose StatementBegin
-- A repeat of an idempotency key is answered from the job's row in stint.finished_jobs, and a key whose job is in
-- no table counts as free. So when that row is deleted, by retention or by hand, its state and result are copied to
-- stint._outcomes.
CREATE OR REPLACE FUNCTION stint._keep_outcome() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint.finished_jobs AS f WHERE f.idempotency_key IS NOT NULL;
        RETURN NULL;
    END IF;
    INSERT INTO stint._outcomes (job_id, completed_at, queue, key, state, result, tenant, inherited_tenant)
    SELECT OLD.id, OLD.finished_at, OLD.queue, OLD.idempotency_key, OLD.state, OLD.result, OLD.tenant,
           OLD._extras -> 'inherited_tenant' IS NOT NULL
    WHERE EXISTS (SELECT FROM stint._keys AS k
                  WHERE (k.queue, k.key, k.job_id) = (OLD.queue, OLD.idempotency_key, OLD.id))
       OR EXISTS (SELECT FROM stint._topic_keys AS k
                  WHERE (k.queue, k.key, k.job_id) = (OLD.queue, OLD.idempotency_key, OLD.id))
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        DELETE FROM stint._ended_keys AS k WHERE k.job_id = OLD.id;
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._keep_outcome IS
    'Keeps a keyed job''s state and result for as long as its key, once its history is gone.';

CREATE OR REPLACE TRIGGER keep_outcome AFTER DELETE ON stint.finished_jobs
FOR EACH ROW WHEN (OLD.idempotency_key IS NOT NULL) EXECUTE FUNCTION stint._keep_outcome();

CREATE OR REPLACE TRIGGER keep_outcomes BEFORE TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._keep_outcome();
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._key_holder;

-- sql/functions/enqueue/_key_holder.sql
-- +goose StatementBegin
-- STABLE, so that every read is from one snapshot. A job_id with a null state means that someone deleted or
-- truncated the job.
CREATE OR REPLACE FUNCTION stint._key_holder(
    queue text, key text, topic text DEFAULT NULL, tenant text DEFAULT NULL, OUT job_id bigint, OUT state text
)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    job_id := stint._key_owner(queue, key, topic);
    state := stint._state(job_id);
    PERFORM stint._check_holder(job_id, tenant);

    -- Reporting a duplicate of such a job would promise work that will never be done.
    IF state IN ('cancelled', 'expired') THEN
        PERFORM stint._refuse('key_cancelled', format('job %s: ', job_id));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._key_holder IS
    'The job that a repeat of an idempotency key stands for, and its state. Raises if that job cannot stand for it.';
-- +goose StatementEnd

-- sql/functions/enqueue/_key_owner.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._key_owner(queue text, key text, topic text) RETURNS bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    IF topic IS NULL THEN
        RETURN (SELECT k.job_id FROM stint._keys AS k WHERE k.queue = queue AND k.key = key);
    END IF;
    RETURN coalesce(
        (SELECT k.job_id FROM stint._topic_keys AS k WHERE k.queue = queue AND k.key = key AND k.topic = topic),
        -- A key from before keys were per topic counts, unless its job is known to be another topic's.
        (SELECT k.job_id FROM stint._keys AS k
         WHERE k.queue = queue AND k.key = key AND coalesce(
             (SELECT j.metadata ->> 'topic' = topic FROM stint.all_jobs AS j WHERE j.id = k.job_id LIMIT 1),
             k.any_topic)));
END
$$;

COMMENT ON FUNCTION stint._key_owner IS
    'The id that an idempotency key is recorded with. topic is null for a job that was not published.';
-- +goose StatementEnd

-- sql/functions/repair/_lacks_two_phase.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._lacks_two_phase() RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NULL THEN
        RETURN false;
    END IF;
    RETURN NOT EXISTS (SELECT FROM pg_dist_partition AS p WHERE p.logicalrelid = 'stint._two_phase'::regclass);
END
$$;

COMMENT ON FUNCTION stint._lacks_two_phase IS 'Whether the database has Citus, and stint._join_citus has yet to run.';
-- +goose StatementEnd

-- sql/functions/claim/_lane.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._lane(priority integer, tenant text) RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(priority, 0) * 2 + (tenant IS NOT NULL)::integer
$$;

COMMENT ON FUNCTION stint._lane IS
    'A job''s lane: twice its priority, plus 1 if it has a tenant. Each lane of a queue is a range of the claim '
    'index and is claimed on its own, so jobs with no tenant pay nothing for fairness.';
-- +goose StatementEnd

-- sql/functions/claim/_lanes.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._lanes(queue text) RETURNS smallint[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    lanes smallint[] := '{}';
    lane smallint := -32768;
BEGIN
    LOOP
        SELECT j._lane INTO lane FROM stint.jobs AS j
        WHERE j.queue = queue AND j._lane > lane AND NOT j._parked ORDER BY j._lane LIMIT 1;
        EXIT WHEN NOT FOUND;
        lanes := lanes || lane;
    END LOOP;
    RETURN lanes;
END
$$;

COMMENT ON FUNCTION stint._lanes IS
    'The lanes in which a queue has jobs. Naming them lets a condition on run_at use the claim index.';
-- +goose StatementEnd

-- sql/functions/claim/_lease_durability.sql
-- +goose StatementBegin
-- A transactional job's lease need not wait for the disk: if a server crash loses the lease, the acknowledgement
-- fails on the fence and the effect rolls back. An effect outside the database cannot be rolled back, so its lease
-- must be on disk, and on any synchronous standby, before the handler starts.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._lease_durability(outside boolean) RETURNS text
LANGUAGE sql
AS $$
    SELECT CASE WHEN NOT outside THEN set_config('synchronous_commit', 'off', true)
                WHEN current_setting('synchronous_commit') NOT IN ('on', 'remote_apply')
                THEN set_config('synchronous_commit', 'on', true) END
$$;

COMMENT ON FUNCTION stint._lease_durability IS 'Sets how a claim''s transaction commits.';
-- +goose StatementEnd

-- sql/functions/end/_lease_lost.sql
-- +goose StatementBegin
-- Raising, not returning false, is what rolls a stalled attempt's effect back.
CREATE OR REPLACE FUNCTION stint._lease_lost(job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    RAISE EXCEPTION 'job % is no longer leased to this attempt', job_id USING ERRCODE = 'ST410',
        HINT = 'Another attempt has it, or it has ended. This transaction must not commit.';
END
$$;

COMMENT ON FUNCTION stint._lease_lost IS 'Raises the error of a fence that matched nothing.';
-- +goose StatementEnd

-- sql/functions/claim/_lease_text.sql
-- +goose StatementBegin
-- A token covers a whole claim, and readers can see it. So an application is given this in its place: the job's id,
-- and then in hex a keyed hash of the id and the token (32 digits), the database's mark (8) and a checksum (4). The
-- last two only let stint._refuse_lease say what is wrong with one.
CREATE OR REPLACE FUNCTION stint._lease_text(job_id bigint, token bigint) RETURNS text
LANGUAGE plpgsql STABLE STRICT
AS $$
DECLARE
    key text := concat((SELECT k.key FROM stint._lease_key AS k WHERE k.one), current_database());
    body text := job_id || '_'
        || left(encode(sha256(convert_to(key || ':' || job_id || ':' || token, 'UTF8')), 'hex'), 32)
        || left(encode(sha256(convert_to(key, 'UTF8')), 'hex'), 8);
BEGIN
    RETURN body || left(encode(sha256(body::bytea), 'hex'), 4);
END
$$;

COMMENT ON FUNCTION stint._lease_text IS 'What stint.acknowledge takes for one attempt of one job.';
-- +goose StatementEnd

-- sql/functions/flow/_left_effects.sql
-- +goose StatementBegin
-- Nothing tells whether a plain step wrote anything, so each counts.
CREATE OR REPLACE FUNCTION stint._left_effects(of_flow bigint) RETURNS boolean
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM stint._steps AS s
        WHERE s.job_id = of_flow
          AND (s.kind IN ('step', 'at_least_once') OR EXISTS (
              SELECT FROM stint._children AS c
              WHERE c.flow_id = of_flow AND c.step = s.seq AND c.n > 0 AND (c.effect OR c.state IN ('live', 'dead'))))
          AND NOT EXISTS (SELECT FROM stint._children AS u WHERE u.child_id = s.undo_id AND u.state = 'succeeded'));
END
$$;

COMMENT ON FUNCTION stint._left_effects IS 'Whether a flow has a step that may have had an effect, and was not undone.';
-- +goose StatementEnd

-- sql/functions/limits/_limits_reached.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/order/_line_from.sql
-- +goose StatementBegin
-- With an equality on _head, the primary key would give this order too, and the planner might read that instead.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._line_from(of_queue text, key text, started boolean, from_id bigint)
RETURNS TABLE (id bigint, tid tid, run_at timestamptz, _parked boolean, _guarantee "char")
LANGUAGE sql STABLE
AS $$
    SELECT j.id, j.ctid, j.run_at, j._parked, j._guarantee FROM stint.jobs AS j
    WHERE j.queue = of_queue AND j.ordering_key = key AND j._head BETWEEN started AND started AND j.id >= from_id
    ORDER BY j._head DESC, j.id
$$;

COMMENT ON FUNCTION stint._line_from IS 'The jobs of a line that have started, or those that have not, from an id on.';
-- +goose StatementEnd

-- sql/functions/order/_line_front.sql
-- +goose StatementBegin
-- Most queues have no floor and nothing that holds a line. The subqueries that name no key find that out once for all
-- the lines of a statement.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._line_front(of_queue text, key text, now timestamptz)
RETURNS TABLE (id bigint, tid tid, parked boolean)
LANGUAGE sql STABLE
AS $$
    SELECT j.id, j.tid, j._parked
    FROM (SELECT coalesce(CASE WHEN (SELECT true FROM stint._floors AS f WHERE f.queue = of_queue LIMIT 1)
                          THEN (SELECT f.id FROM stint._floor(of_queue, key) AS f WHERE f.until > now) END, 0) AS id
          WHERE (SELECT true FROM stint._held_lines(of_queue) LIMIT 1) IS NULL
             OR (SELECT true FROM stint._held_lines(of_queue) AS h WHERE h.key = _line_front.key LIMIT 1) IS NULL
          OFFSET 0) AS floor,
    LATERAL (SELECT * FROM stint._line_from(of_queue, key, true, floor.id)
             UNION ALL
             SELECT * FROM stint._line_from(of_queue, key, false, floor.id) AS l
             WHERE l._parked OR l._guarantee IS NOT NULL OR l.run_at <= now
             LIMIT 1) AS j
$$;

COMMENT ON FUNCTION stint._line_front IS
    'The job that has an ordering key''s turn: one that has started, else the lowest id that is due or has been '
    'tried. No row while a dead letter or a waiting flow holds the line.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._list_audit;

-- sql/functions/inspect/_list_audit.sql
-- +goose StatementBegin
-- An action on many dead letters has an entry for each, and those share their scope. The filter is
--   queue, action, job_id, before   as their columns; the action "repair" is a replay with a new payload
--   fold                            of such entries in a row, list only the first
--   like                            list only those of the same action as this entry
--   id                              list only this entry, with its old payload whole
CREATE OR REPLACE FUNCTION stint._list_audit(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    of_queue text := filter ->> 'queue';
    of_action text := filter ->> 'action';
    of_job bigint := filter -> 'job_id';
    of_id bigint := filter -> 'id';
    before_id bigint := filter -> 'before';
    fold boolean := filter ? 'fold';
    model stint.audit_log;
BEGIN
    SELECT * INTO model FROM stint.audit_log AS a WHERE a.id = (filter -> 'like')::bigint;
    RETURN (
        SELECT coalesce(json_agg(e), '[]') FROM (
            SELECT a.id, a.at, a.actor, a.application, a.action, a.queue, a.job_id, a.note, a.batch,
                   coalesce(a.details - 'old_payload', '{}') AS details,
                   CASE WHEN of_id IS NULL AND length(p.text) > 1000 THEN left(p.text, 999) || chr(8230)
                        ELSE p.text END AS old_payload
            FROM (SELECT l.*, (l.details -> 'scope' ->> 'count')::integer AS batch,
                         (l.action, l.note, l.details -> 'scope') IS NOT DISTINCT FROM
                             (lag(l.action) OVER newer, lag(l.note) OVER newer, lag(l.details -> 'scope') OVER newer)
                             AS repeats
                  FROM stint.audit_log AS l
                  WHERE (of_queue IS NULL OR l.queue = of_queue) AND (of_job IS NULL OR l.job_id = of_job)
                    AND (of_action IS NULL OR l.action = of_action
                         OR of_action = 'repair' AND l.action = 'replay' AND l.details ? 'old_payload')
                    AND (of_id IS NULL OR l.id = of_id) AND (before_id IS NULL OR l.id <= before_id)
                    AND (NOT filter ? 'like' OR l.id <= model.id AND l.action = model.action
                         AND l.note IS NOT DISTINCT FROM model.note AND l.details -> 'scope' = model.details -> 'scope')
                  WINDOW newer AS (ORDER BY l.id DESC)) AS a,
            LATERAL (SELECT (a.details -> 'old_payload')::text) AS p (text)
            WHERE a.id IS DISTINCT FROM before_id AND (fold AND a.repeats AND a.batch > 1) IS NOT TRUE
            ORDER BY a.id DESC LIMIT most) AS e);
END
$$;

COMMENT ON FUNCTION stint._list_audit IS 'A page of the audit log, newest first. Access: reader.';
-- +goose StatementEnd

-- sql/functions/inspect/_list_blockers.sql
-- +goose StatementBegin
-- A result goes as text, so that no depth of nesting makes the page unreadable.
CREATE OR REPLACE FUNCTION stint._list_blockers(waiter_id bigint, after_id bigint) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    page json[] := '{}';
    blocker json;
    bytes bigint := 0;
    more boolean := false;
BEGIN
    FOR blocker IN
        SELECT json_build_object('id', b.blocker_id, 'queue', b.queue, 'state', b.state, 'reason', b.reason,
                                 'last_error', b.last_error, 'result', b.result::text)
        FROM stint.blockers AS b WHERE b.job_id = waiter_id AND b.blocker_id > after_id ORDER BY b.blocker_id
    LOOP
        more := cardinality(page) = 1000 OR bytes > 4 << 20;
        EXIT WHEN more;
        page := page || blocker;
        bytes := bytes + octet_length(blocker::text);
    END LOOP;
    RETURN CASE WHEN stint._state(waiter_id) IS NOT NULL THEN json_build_object('blockers', page, 'more', more) END;
END
$$;

COMMENT ON FUNCTION stint._list_blockers IS
    'A page of a job''s rows of stint.blockers, by id; null if there is no such job. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/inspect/_list_jobs.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._list_jobs(filter jsonb, most integer) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    of_queue text := filter ->> 'queue';
    of_state text := filter ->> 'state';
    after_id bigint := filter ->> 'after_id';
BEGIN
    RETURN (
        SELECT coalesce(json_agg(to_jsonb(s) || jsonb_build_object('sorted_at', p.at) ORDER BY p.ordinality), '[]')
        FROM (SELECT * FROM stint._search_jobs(
                  filter ->> 'search', (filter ->> 'search_id')::bigint, of_queue, of_state, after_id, most
              ) WITH ORDINALITY
              WHERE filter ->> 'search' <> ''
              UNION ALL
              SELECT * FROM stint._browse_jobs(
                  of_queue, of_state, (filter ->> 'after_at')::timestamptz, after_id, most
              ) WITH ORDINALITY
              WHERE filter ->> 'search' = '') AS p,
        LATERAL (
            SELECT j.id, j.queue, j.state, coalesce(j.finished_at, j.run_at) AS at, j.attempts, j.reason,
                   j.idempotency_key, left(j.last_error, 200) AS last_error,
                   -- A page of large payloads would take long to unpack.
                   CASE WHEN pg_column_size(j.payload) < 2000 THEN left(j.payload::text, 200) END AS payload_start
            FROM stint.all_jobs AS j WHERE j.id = p.id
            UNION ALL
            SELECT o.job_id, o.queue, o.state, o.completed_at, 0, NULL, o.key, NULL, NULL
            FROM stint._outcomes AS o WHERE o.job_id = p.id
            LIMIT 1) AS s);
END
$$;

COMMENT ON FUNCTION stint._list_jobs IS
    'A page of jobs in brief. The filter is {queue, state, search, search_id, after_at, after_id}. Access: reader.';
-- +goose StatementEnd

-- sql/functions/schedules/_list_schedules.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._list_schedules(only_name text) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
AS $$
BEGIN
    RETURN (SELECT coalesce(jsonb_agg(to_jsonb(s) || jsonb_build_object(
                                          'last_state', coalesce(stint._state(s.last_job_id), s._last_state),
                                          'last_job_at', (SELECT j.created_at FROM stint.all_jobs AS j
                                                          WHERE j.id = s.last_job_id LIMIT 1))
                                      ORDER BY s.name), '[]')
            FROM stint.schedules AS s WHERE only_name IS NULL OR s.name = only_name);
END
$$;

COMMENT ON FUNCTION stint._list_schedules IS
    'One schedule or all of them as a JSON array, each with the state of its last job. Access: reader, worker.';
-- +goose StatementEnd

-- sql/functions/flow/_list_steps.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._list_steps(of_flow bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
SET jit = off
AS $$
BEGIN
    RETURN (
        WITH unfinished AS (
            SELECT c.step, count(*) FILTER (WHERE c.state = 'live') AS live,
                   count(*) FILTER (WHERE c.state = 'dead') AS dead,
                   min(c.child_id) FILTER (WHERE c.state = 'dead') AS dead_id
            FROM stint._children AS c
            WHERE c.state IN ('live', 'dead') AND c.flow_id = of_flow AND c.n > 0 GROUP BY c.step
        )
        SELECT coalesce(jsonb_agg((SELECT jsonb_object_agg(f.key, f.value)
                                   FROM jsonb_each(to_jsonb(s) || coalesce(to_jsonb(u), '{}')) AS f
                                   WHERE f.value <> 'null') ORDER BY s.seq), '[]')
        FROM stint.steps AS s LEFT JOIN unfinished AS u ON u.step = s.seq WHERE s.job_id = of_flow);
END
$$;

COMMENT ON FUNCTION stint._list_steps IS
    'A flow''s rows of stint.steps as JSON, each with its unfinished children counted. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/order/_lock_lines.sql
-- +goose StatementBegin
-- Only claims and stint.move_queue take this lock, so no producer or handler can hold a line up. Without it a
-- job could be parked just after its line had moved on, and be stranded.
CREATE OR REPLACE FUNCTION stint._lock_lines(queue text) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- With one snapshot for the whole claim, it would not see what the lock's last holder did.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE EXCEPTION 'ordered jobs cannot be claimed at isolation level %', current_setting('transaction_isolation')
            USING ERRCODE = 'ST400',
            HINT = 'Set default_transaction_isolation to ''read committed'' for the worker''s role.';
    END IF;
    RETURN pg_try_advisory_xact_lock(1937008946, hashtext(queue));
END
$$;

COMMENT ON FUNCTION stint._lock_lines IS
    'Tries for the right to park and unpark a queue''s ordered jobs, until the transaction ends.';
-- +goose StatementEnd

-- sql/functions/tenants/_lock_tenants.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._lock_tenants(queue text) RETURNS boolean
LANGUAGE sql
AS $$
    SELECT pg_try_advisory_xact_lock(1937008948, hashtext(queue))
$$;

COMMENT ON FUNCTION stint._lock_tenants IS
    'Tries for the right to write a queue''s rows of stint._tenant_states, until the transaction ends.';
-- +goose StatementEnd

-- sql/functions/control/_lock_unleased.sql
-- +goose StatementBegin
-- FOR UPDATE keeps its lock on a row that changed under it, even if the row no longer matches. So a caller that
-- raced with a claim would block that job's acknowledgement for as long as its own transaction stayed open. Rolling
-- back to the start of a block is the only way to let go of such a lock.
CREATE OR REPLACE FUNCTION stint._lock_unleased(ids bigint[], wait boolean) RETURNS bigint[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    locked bigint[];
    waiting bigint[];
    claimed boolean;
BEGIN
    LOOP
        ids := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids) AND j._lease_token IS NULL);
        BEGIN
            -- The waiting ones first: one that is released meanwhile is then found among the others.
            IF wait THEN
                waiting := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w
                                 WHERE w.id = ANY (ids) ORDER BY 1 FOR UPDATE);
                SELECT array_agg(l.id), bool_or(l._lease_token IS NOT NULL) INTO locked, claimed
                FROM (SELECT j.id, j._lease_token FROM stint.jobs AS j
                      WHERE j.id = ANY (ids) ORDER BY j.id FOR UPDATE) AS l;
            ELSE
                waiting := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w
                                 WHERE w.id = ANY (ids) FOR UPDATE SKIP LOCKED);
                SELECT array_agg(l.id), bool_or(l._lease_token IS NOT NULL) INTO locked, claimed
                FROM (SELECT j.id, j._lease_token FROM stint.jobs AS j
                      WHERE j.id = ANY (ids) ORDER BY j.id FOR UPDATE SKIP LOCKED) AS l;
            END IF;
            IF claimed THEN
                RAISE object_in_use;
            END IF;
            RETURN waiting || locked;
        EXCEPTION WHEN object_in_use THEN
            CONTINUE;
        END;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._lock_unleased IS
    'Locks those of the jobs that hold no lease, and no other, and returns their ids. '
    'It waits for one that another transaction has locked, or else leaves it out.';
-- +goose StatementEnd

-- sql/functions/claim/_look.sql
-- +goose StatementBegin
-- The step before stint._claim: tells a worker which lanes have jobs, and when the first of each is due. A lane is
-- the part of a queue with one priority, with or without tenants; see stint._lane.
--
-- Finished jobs leave dead index entries at the head of a lane, and while any old snapshot is open each costs a
-- visit to the table. So a worker asks about index ranges that start where it left off, and only now and then about
-- whole queues. Element i of the arrays is one range: from (lane, run_at, id) up to a lane that is excluded.
--
-- Statistics on stint.jobs are always out of date, so the settings leave the planner only one plan.
CREATE OR REPLACE FUNCTION stint._look(
    queues text[], from_lanes integer[], from_run_ats timestamptz[], from_ids bigint[], below_lanes integer[]
) RETURNS TABLE (queue text, lane integer, run_at timestamptz, id bigint, now timestamptz)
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
    clock timestamptz := clock_timestamp();
    waits_at timestamptz := (SELECT n.due_at FROM stint._wait_notes AS n ORDER BY n.due_at LIMIT 1);
BEGIN
    -- First, so that this look finds the jobs that it releases. If a server crash undoes that, it is done again.
    IF waits_at <= clock THEN
        waits_at := stint._advance_waits();
        clock := clock_timestamp();
        PERFORM stint._lease_durability(false);
    END IF;

    RETURN QUERY
    WITH RECURSIVE heads AS (
        SELECT s.queue, s.below, h._lane, h.run_at, h.id
        FROM unnest(queues, from_lanes, from_run_ats, from_ids, below_lanes) AS s (queue, lane, run_at, id, below),
        LATERAL (
            SELECT j._lane, j.run_at, j.id FROM stint.jobs AS j
            WHERE j.queue = s.queue AND (j._lane, j.run_at, j.id) >= (s.lane::smallint, s.run_at, s.id)
              AND j._lane < s.below AND NOT j._parked AND j._lease_token IS NULL
            ORDER BY j._lane, j.run_at, j.id LIMIT 1) AS h
        UNION ALL
        SELECT p.queue, p.below, h._lane, h.run_at, h.id
        FROM heads AS p,
        LATERAL (
            SELECT j._lane, j.run_at, j.id FROM stint.jobs AS j
            WHERE j.queue = p.queue AND j._lane > p._lane AND j._lane < p.below
              AND NOT j._parked AND j._lease_token IS NULL
            ORDER BY j._lane, j.run_at, j.id LIMIT 1) AS h
    )
    SELECT h.queue, h._lane::integer, h.run_at, h.id, clock FROM heads AS h;

    -- Rows with id 0 are not jobs. One with a queue says that it may have jobs to unpark; see stint._unpark. The
    -- last has no queue, and carries the time. Its lane is 1 if waiting jobs need a look at its run_at.
    IF pg_relation_size('stint._turns') > 0 THEN
        RETURN QUERY
        SELECT q.name, 0, clock, 0::bigint, clock FROM (SELECT DISTINCT unnest(queues)) AS q (name)
        WHERE (SELECT true FROM stint._turns_from_floor(q.name, clock) LIMIT 1);
    END IF;
    RETURN QUERY SELECT '', num_nonnulls(waits_at), coalesce(waits_at, clock), 0::bigint, clock;
END
$$;

COMMENT ON FUNCTION stint._look IS
    'The first unleased job of each lane, due or not, within the given ranges of the claim index. Access: worker.';
-- +goose StatementEnd

-- sql/functions/wait/_mark_blocker.sql
-- +goose StatementBegin
-- The lock matters even if the job is marked already. Its acknowledgement deletes the row, and so comes after this
-- transaction's commit and sees the watch. If the acknowledgement came first, the row is locked or gone.
CREATE OR REPLACE FUNCTION stint._mark_blocker(blocker_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    mark constant jsonb := '{"linked": true}';
    extras jsonb;
BEGIN
    SELECT coalesce(j._extras, '{}') INTO extras FROM stint.jobs AS j WHERE j.id = blocker_id FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.jobs AS j SET _extras = extras || mark WHERE j.id = blocker_id AND NOT extras @> mark;
        RETURN true;
    END IF;
    SELECT coalesce(d._extras, '{}') INTO extras FROM stint.dead_letters AS d
    WHERE d.id = blocker_id FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.dead_letters AS d SET _extras = extras || mark WHERE d.id = blocker_id AND NOT extras @> mark;
        RETURN true;
    END IF;
    PERFORM FROM stint._waiting_jobs AS w WHERE w.id = blocker_id FOR UPDATE SKIP LOCKED;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._mark_blocker IS
    'Makes sure that an unfinished job''s success reaches stint._free_waiters. False if it is locked or has finished.';
-- +goose StatementEnd

-- sql/functions/bulk/_matching.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it and drops what is not asked.
CREATE OR REPLACE FUNCTION stint._matching(filter jsonb) RETURNS SETOF stint.all_jobs
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.all_jobs AS j
    WHERE (NOT filter ? 'queue' OR j.queue = filter ->> 'queue')
      AND (NOT filter ? 'state' OR filter -> 'state' ? j.state)
      AND (NOT filter ? 'tenant' OR j.tenant = filter ->> 'tenant')
      AND (NOT filter ? 'correlation_id' OR j.correlation_id = filter ->> 'correlation_id')
      AND (NOT filter ? 'since' OR j.created_at >= (SELECT (filter ->> 'since')::timestamptz))
      AND (NOT filter ? 'until' OR j.created_at <= (SELECT (filter ->> 'until')::timestamptz))
      AND (NOT filter ? 'payload' OR j.payload @> (filter -> 'payload'))
      AND (NOT filter ? 'metadata' OR j.metadata @> (filter -> 'metadata'))
$$;

COMMENT ON FUNCTION stint._matching IS 'The jobs that a filter from stint._read_filter selects.';
-- +goose StatementEnd

-- sql/functions/bulk/_matching_page.sql
-- +goose StatementBegin
-- Without sorting, each page resumes in the primary keys, and all pages together read the tables once.
CREATE OR REPLACE FUNCTION stint._matching_page(filter jsonb, below_id bigint, most integer) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    page text[] := '{}';
    bytes integer := 0;
    job text;
BEGIN
    filter := stint._read_filter(filter);
    FOR job IN
        SELECT stint._decodable(to_jsonb(l))
        FROM (SELECT * FROM stint._matching(filter) AS j WHERE j.id < below_id ORDER BY j.id DESC LIMIT most) AS l
    LOOP
        page := array_append(page, job);
        bytes := bytes + octet_length(job);
        EXIT WHEN bytes >= 4194304;
    END LOOP;
    RETURN '[' || array_to_string(page, ',') || ']';
END
$$;

COMMENT ON FUNCTION stint._matching_page IS
    'The newest jobs below an id that a filter selects, as a JSON array. It stops early at 4 MiB. Access: reader.';
-- +goose StatementEnd

-- sql/functions/dead/_may_have_sent.sql
-- +goose StatementBegin
-- An at-least-once handler that gave up for good may have got part of the way.
CREATE OR REPLACE FUNCTION stint._may_have_sent(possible_duplicate boolean, guarantee "char", reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT possible_duplicate OR (guarantee = 'l' AND reason = 'permanent') IS TRUE
$$;

COMMENT ON FUNCTION stint._may_have_sent IS 'Whether any attempt of a dead letter may have had an outside effect.';
-- +goose StatementEnd

-- sql/functions/limits/_move_jobs.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._move_jobs(source text, target text, ids bigint[], why text) RETURNS void
LANGUAGE plpgsql
-- Only hash and merge joins stay linear when the statistics are wrong.
SET enable_nestloop = off
AS $$
BEGIN
    -- The target's claims park them again as needed, and give each line's turn by id, unless a flow has begun.
    -- Where both queues have a debounced job of one key, both run, since either may hold the newer payload.
    WITH moved AS (
        UPDATE stint.jobs AS j
        SET queue = target, _parked = false, _head = j._head AND (j._extras ? 'flow') IS TRUE,
            _open_debounce = CASE WHEN rival.id IS NULL THEN j._open_debounce
                                  ELSE stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id) END,
            _extras = coalesce(j._extras, '{}') || jsonb_build_object('outbound_key', stint._outbound_key(j))
        FROM unnest(ids) AS i (id)
        JOIN stint.jobs AS own ON own.id = i.id
        LEFT JOIN stint.jobs AS rival ON rival.queue = target AND rival._open_debounce = own._open_debounce
        WHERE j.id = i.id
        RETURNING j.id, j.ordering_key
    ), waiters AS (
        UPDATE stint._waiting_jobs AS w
        SET queue = target, _extras = w._extras || jsonb_build_object(
                'outbound_key', stint._outbound_key(ROW(w.*)::stint.jobs))
        FROM unnest(ids) AS i (id) WHERE w.id = i.id
        RETURNING w.id, w.ordering_key, w._head
    ), freed_lines AS (
        -- A waiting flow takes its turn along.
        INSERT INTO stint._turns (queue, ordering_key) SELECT source, w.ordering_key FROM waiters AS w WHERE w._head
    ), turns AS (
        DELETE FROM stint._turns AS t
        WHERE t.queue = source AND t.ordering_key IN (SELECT m.ordering_key FROM moved AS m)
    )
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'move', target, m.id, why, jsonb_build_object('from', source)
    FROM (SELECT l.id FROM moved AS l UNION ALL SELECT w.id FROM waiters AS w) AS m;

    PERFORM stint._join_lines(array_agg(j.queue), array_agg(j.ordering_key), array_agg(j.id))
    FROM stint.jobs AS j JOIN unnest(ids) AS i (id) USING (id) WHERE j.ordering_key IS NOT NULL;

    -- A key stays taken in the source too, where its producer may yet repeat it. A job that moves
    -- back finds its own key in the target.
    DELETE FROM stint._keys AS k USING unnest(ids) AS i (id) WHERE k.queue = target AND k.job_id = i.id;
    INSERT INTO stint._keys (job_id, queue, key, any_topic, moved_from)
    SELECT k.job_id, target, k.key, k.any_topic, k.moved_from || k.queue
    FROM stint._keys AS k JOIN unnest(ids) AS i (id) ON k.job_id = i.id WHERE k.queue = source ORDER BY k.key;

    DELETE FROM stint._topic_keys AS k USING unnest(ids) AS i (id) WHERE k.queue = target AND k.job_id = i.id;
    INSERT INTO stint._topic_keys (job_id, queue, key, topic, moved_from)
    SELECT k.job_id, target, k.key, k.topic, k.moved_from || k.queue
    FROM stint._topic_keys AS k JOIN unnest(ids) AS i (id) ON k.job_id = i.id WHERE k.queue = source ORDER BY k.key;

    -- A unique key goes with its job, and is then free in the source.
    UPDATE stint._unique_keys AS k SET queue = target
    FROM unnest(ids) AS i (id) WHERE k.queue = source AND k.job_id = i.id;

    -- These jobs drew no new ids, so the target's last count no longer bounds its depth.
    DELETE FROM stint._depths AS d WHERE d.queue = target;
END
$$;

COMMENT ON FUNCTION stint._move_jobs IS
    'Moves jobs that the caller has locked to another queue, with their keys and outbound keys.';
-- +goose StatementEnd

-- sql/functions/limits/_move_obstacles.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._move_obstacles(source text, target text, force boolean, locked bigint[])
RETURNS TABLE (id bigint, obstacle text)
LANGUAGE plpgsql STABLE
-- Statistics may say that the queue is empty, and a loop within a loop would then never end.
SET enable_nestloop = off
AS $$
BEGIN
    RETURN QUERY
    WITH own AS (
        SELECT j.id, j.ordering_key, j._head, CASE
            WHEN l.id IS NULL THEN 'running'
            WHEN j.idempotency_key IS NOT NULL
                 AND stint._key_owner(target, j.idempotency_key, t.topic) <> j.id THEN 'key_taken'
            WHEN j.options ? 'unique_key' AND (
                SELECT true FROM stint._unique_keys AS u
                WHERE u.queue = target AND u.key = j.options ->> 'unique_key'
                  AND u.topic = coalesce(j._extras ->> 'topic', '')) THEN 'key_taken'
            WHEN j.possible_duplicate AND force IS NOT TRUE THEN 'possible_duplicate' END AS obstacle
        FROM stint._live_jobs AS j
        LEFT JOIN unnest(locked) AS l (id) ON l.id = j.id
        LEFT JOIN stint._topic_keys AS t ON t.queue = source AND t.key = j.idempotency_key AND t.job_id = j.id
        WHERE j.queue = source
    ), taken AS (
        SELECT j.ordering_key FROM stint._live_jobs AS j
        WHERE j.queue = target AND j.ordering_key IS NOT NULL AND j._head
        UNION ALL
        SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = target AND d.holds_line
    ), stuck AS (
        -- A line moves whole or not at all, and two lines merge only if one has not started.
        SELECT o.ordering_key FROM own AS o WHERE o.obstacle IS NOT NULL
        UNION
        SELECT d.ordering_key FROM stint.dead_letters AS d WHERE d.queue = source AND d.holds_line
        UNION
        SELECT o.ordering_key FROM own AS o JOIN taken AS t USING (ordering_key) WHERE o._head
    )
    SELECT o.id, coalesce(o.obstacle, CASE WHEN s.ordering_key IS NOT NULL THEN 'in_line' END)
    FROM own AS o LEFT JOIN stuck AS s USING (ordering_key);
END
$$;

COMMENT ON FUNCTION stint._move_obstacles IS
    'For each live job of a queue, what keeps it from moving to another, or null. '
    'The caller has locked the waiting ones.';
-- +goose StatementEnd

-- sql/functions/enqueue/_named_tenant.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._named_tenant(tenant text, extras jsonb) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN extras -> 'inherited_tenant' IS NULL THEN tenant END
$$;

COMMENT ON FUNCTION stint._named_tenant IS
    'The tenant that a job''s key is checked against: null, which matches any, unless the job named its own.';
-- +goose StatementEnd

-- sql/functions/dead/_needs_force.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._needs_force(reason text) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(reason IN ('outcome_unknown', 'unrecorded'), false)
$$;

COMMENT ON FUNCTION stint._needs_force IS
    'Whether a dead letter with this reason may have had an effect that must not be repeated by accident.';
-- +goose StatementEnd

-- sql/functions/claim/_needs_sift.sql
-- +goose StatementBegin
-- A picked job that is parked came from stint._unpark, and is first in its line.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._needs_sift(j stint.jobs) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT j.crashes > 0 OR j.ordering_key IS NOT NULL AND NOT (j._head OR j._parked)
        OR num_nonnulls(j.debounce_key, j.checkpoint, j.options) > 0
$$;

COMMENT ON FUNCTION stint._needs_sift IS 'Whether a job that a claim has picked must pass stint._sift.';
-- +goose StatementEnd

-- sql/functions/inspect/_neighbours.sql
-- +goose StatementBegin
-- Of many blockers it lists only dead letters, since those are what holds the job.
CREATE OR REPLACE FUNCTION stint._neighbours(of_id bigint, most integer, only_dead boolean) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
BEGIN
    RETURN json_build_object(
        'blockers', ARRAY(
            (SELECT json_build_object('id', b.blocker_id, 'queue', b.queue, 'state', b.state) FROM stint.blockers AS b
             WHERE NOT only_dead AND b.job_id = of_id ORDER BY b.blocker_id LIMIT most)
            UNION ALL
            (SELECT json_build_object('id', d.id, 'queue', d.queue, 'state', 'dead')
             FROM stint._blockers AS e JOIN stint.dead_letters AS d ON d.id = e.blocker_id
             WHERE only_dead AND e.job_id = of_id ORDER BY d.id LIMIT most)),
        'waiters', ARRAY(
            SELECT json_build_object('id', e.job_id, 'queue', w.queue, 'state', coalesce(w.state, 'lost'))
            FROM (SELECT l.job_id FROM stint._blockers AS l WHERE l.blocker_id = of_id ORDER BY 1 LIMIT most) AS e
            LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = e.job_id LIMIT 1) AS w ON true
            ORDER BY e.job_id));
END
$$;

COMMENT ON FUNCTION stint._neighbours IS 'A job''s first blockers and waiters, in brief. Access: reader.';
-- +goose StatementEnd

-- sql/functions/enqueue/_new_job.sql
-- +goose StatementBegin
-- Validates a job and builds its row in memory; stint._add_job stores it. place is a prefix for error messages,
-- such as "job 3: ", that says which job of a list is at fault.
CREATE OR REPLACE FUNCTION stint._new_job(
    queue text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    options jsonb DEFAULT NULL, place text DEFAULT ''
) RETURNS stint.jobs
LANGUAGE plpgsql
AS $$
DECLARE
    bytes integer := octet_length(payload::text);
    fault text := stint._fault(queue, bytes, idempotency_key, run_at, priority, max_attempts,
                               correlation_id, metadata, ordering_key, tenant, debounce_key);
    j stint.jobs;
BEGIN
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault, place);
    END IF;
    SELECT queue, payload, bytes, idempotency_key, run_at, priority, max_attempts, metadata, ordering_key, tenant,
           debounce_key, coalesce(correlation_id, nullif(current_setting('stint.correlation_id', true), '')),
           nullif(current_setting('application_name'), '')
    INTO j.queue, j.payload, j._bytes, j.idempotency_key, j.run_at, j.priority, j.max_attempts, j.metadata,
         j.ordering_key, j.tenant, j.debounce_key, j.correlation_id, j.producer;
    IF options IS NOT NULL THEN
        j.options := stint._read_options(j, options, place COLLATE "default");
    END IF;
    IF tenant IS NULL AND current_setting('stint.tenant', true) <> '' THEN
        RETURN stint._inherit_tenant(j, current_setting('stint.tenant'));
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._new_job IS
    'The row, as yet with no id, that the arguments of stint.enqueue describe. Raises if they break a rule.';
-- +goose StatementEnd

-- sql/functions/flow/_no_open_signal.sql
-- +goose StatementBegin
-- A sender holds one of these two locks, shared, from before it reads the clock until it commits. They are let go of at
-- once here, so that no sender waits for a worker. Any sender that comes later reads a time after the deadline.
CREATE OR REPLACE FUNCTION stint._no_open_signal(flow_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF NOT (pg_try_advisory_xact_lock(1937008963, hashint8(flow_id)) AND pg_try_advisory_xact_lock(1937008961, 0)) THEN
        RAISE lock_not_available;
    END IF;
    -- Rolling back to the start of a block is the only way to let go of a transaction's lock.
    RAISE no_data_found;
EXCEPTION
    WHEN lock_not_available THEN RETURN false;
    WHEN no_data_found THEN RETURN true;
END
$$;

COMMENT ON FUNCTION stint._no_open_signal IS 'Whether no transaction that is still open can have signalled this flow.';
-- +goose StatementEnd

-- sql/functions/dead/_not_dead.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._not_dead(job_id bigint) RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN CASE WHEN EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'undone')
                THEN 'undone' WHEN stint._state(job_id) IS NULL THEN 'not_found' ELSE 'not_dead' END;
END
$$;

COMMENT ON FUNCTION stint._not_dead IS
    'The answer for an id that was not among the dead letters to act on: undone, not_dead or not_found.';
-- +goose StatementEnd

-- sql/functions/wait/_note_failures.sql
-- +goose StatementBegin
-- The note is left whether or not the job has a waiter, since that waiter's enqueue may be uncommitted.
CREATE OR REPLACE FUNCTION stint._note_failures(ids bigint[], dead boolean) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH watches AS (
        DELETE FROM stint._watches AS w WHERE w.job_id = ANY (ids)
    ), alarms AS (
        DELETE FROM stint._wait_notes AS n WHERE n.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._wait_notes AS l
            WHERE l.kind = 'alarm' AND l.job_id = ANY (ids) FOR UPDATE SKIP LOCKED))
    )
    INSERT INTO stint._wait_notes (kind, job_id, died_at, queue)
    SELECT 'ended', i.id, CASE WHEN dead THEN clock_timestamp() END,
           (SELECT '' FROM stint._blockers AS e WHERE e.blocker_id = i.id LIMIT 1)
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._note_failures IS
    'For jobs that ended without succeeding: drops what they waited for, and has their own waiters told.';
-- +goose StatementEnd

-- sql/functions/schedules/_note_gap.sql
-- +goose StatementBegin
-- The caller has locked the schedule. last_tick and ticks are null where no worker has counted them.
CREATE OR REPLACE FUNCTION stint._note_gap(
    s stint.schedules, cause text, first_tick timestamptz, last_tick timestamptz DEFAULT NULL, ticks bigint DEFAULT NULL
) RETURNS jsonb
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    named jsonb := jsonb_build_object('schedule', s.name);
    gap jsonb := jsonb_strip_nulls(
        jsonb_build_object('cause', cause, 'first', first_tick, 'last', last_tick, 'ticks', ticks));
    whole jsonb;
    entry bigint;
BEGIN
    -- A slow job can cost a tick every second, so an hour of those share one entry.
    IF cause = 'unfinished' THEN
        SELECT gap || jsonb_build_object('first', l.last_gap -> 'first',
                                         'ticks', (l.last_gap -> 'ticks')::bigint + ticks), l._gap_entry
        INTO whole, entry
        FROM stint.schedules AS l
        WHERE l.name = s.name AND l.last_gap ->> 'cause' = cause
          AND first_tick - (l.last_gap ->> 'first')::timestamptz BETWEEN interval '0' AND interval '3599 s';
        UPDATE stint.audit_log AS a SET details = named || whole WHERE a.id = entry RETURNING a.id INTO entry;
    END IF;
    IF entry IS NULL THEN
        whole := gap;
        INSERT INTO stint.audit_log (action, queue, details) VALUES ('skip_ticks', s.queue, named || gap)
        RETURNING id INTO entry;
    END IF;
    UPDATE stint.schedules AS l
    SET skipped_ticks = l.skipped_ticks + coalesce(ticks, 1), last_gap = whole, _gap_entry = entry
    WHERE l.name = s.name;
    RETURN named || gap;
END
$$;

COMMENT ON FUNCTION stint._note_gap IS
    'Records ticks that got no job, on their schedule and in the audit log, and describes them.';
-- +goose StatementEnd

-- sql/functions/claim/_note_guarantees.sql
-- +goose StatementBegin
-- An uncommitted stint.configure_queue has locked its queue's row, or is inserting it, and must not make a worker
-- wait. Such a queue is skipped, and stint._prune tries it again later.
CREATE OR REPLACE FUNCTION stint._note_guarantees(handlers jsonb) RETURNS void
LANGUAGE plpgsql
SET lock_timeout = 0
AS $$
DECLARE
    handler record;
BEGIN
    FOR handler IN
        SELECT h.key AS queue, h.value ->> 'guarantee' AS guarantee FROM jsonb_each(handlers) AS h
        WHERE (SELECT q.guarantee FROM stint.queues AS q WHERE q.name = h.key) IS DISTINCT FROM h.value ->> 'guarantee'
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '5ms';
            INSERT INTO stint.queues (name, guarantee) VALUES (handler.queue, handler.guarantee)
            ON CONFLICT (name) DO UPDATE SET guarantee = excluded.guarantee;
        EXCEPTION WHEN lock_not_available THEN
            NULL;
        END;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._note_guarantees IS
    'Gives the queue of each handler a row of stint.queues with its guarantee.';
-- +goose StatementEnd

-- sql/functions/schedules/_note_last_states.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._note_last_states() RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- The lock lasts as long as the pruning, so leave a schedule that is about to tick.
    WITH ended AS (
        SELECT s.name, f.state FROM stint.schedules AS s JOIN stint.finished_jobs AS f ON f.id = s.last_job_id
        WHERE s._last_state IS NULL AND coalesce(s.next_at > clock_timestamp() + interval '5 seconds', true)
        FOR UPDATE OF s SKIP LOCKED
    )
    UPDATE stint.schedules AS s SET _last_state = e.state FROM ended AS e WHERE s.name = e.name;
END
$$;

COMMENT ON FUNCTION stint._note_last_states IS
    'Keeps how each schedule''s last job ended, since its next tick may be further off than that job''s history lasts.';
-- +goose StatementEnd

-- sql/functions/end/_note_unrun.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._note_unrun(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
BEGIN
    WITH expired AS MATERIALIZED (
        SELECT f.queue, f.finished_at, f.attempts, f.state,
               least(greatest(f.run_at, f.created_at), f.finished_at) AS due_at
        FROM stint.finished_jobs AS f WHERE f.id = ANY (ids)
    )
    -- Like an attempt, a job counts in for the minute when it came due, and out for the one when it ended.
    INSERT INTO stint._expiry_counts (queue, at, arrived, due_again, expired, cancelled)
    SELECT e.queue, date_trunc('minute', c.at), count(*) FILTER (WHERE NOT c.ended AND e.attempts = 0),
           count(*) FILTER (WHERE NOT c.ended AND e.attempts > 0),
           count(*) FILTER (WHERE c.ended AND e.state = 'expired'),
           count(*) FILTER (WHERE c.ended AND e.state = 'cancelled')
    FROM expired AS e, LATERAL (VALUES (e.due_at, false), (e.finished_at, true)) AS c (at, ended)
    GROUP BY 1, 2;
END
$$;

COMMENT ON FUNCTION stint._note_unrun IS
    'Records for the statistics jobs that have just expired, or have been cancelled while they were due.';
-- +goose StatementEnd

-- sql/functions/end/_on_end.sql
-- +goose StatementBegin
-- Everything that follows from a job's end happens here, in the same transaction: its line moves on, older dead
-- letters of its keys are marked as overtaken, its side tables are cleared, a dead letter gets its follow-up,
-- its tenant's breaker closes, and its flow and the jobs that wait for it are released or told.
--
-- Every way out of stint.jobs calls this once the jobs are in their new table. To stay fast, an acknowledgement
-- calls it only for a job that has an ordering key, a debounce key, options or _extras.
CREATE OR REPLACE FUNCTION stint._on_end(ids bigint[], dead boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    e record;
    expiring bigint[];
    failed bigint[];
    linked bigint[];
    healthy bigint[];
    children bigint[];
BEGIN
    FOR e IN
        WITH ended AS (
            SELECT * FROM stint._outcome_of(ids, dead)
        ), turns AS (
            -- For stint._unpark. An empty key, for a dead letter that holds its line, makes it call
            -- stint._release_lines.
            INSERT INTO stint._turns (queue, ordering_key)
            SELECT DISTINCT j.queue, CASE WHEN j.holds_line THEN '' ELSE j.ordering_key END
            FROM ended AS j WHERE j.ordering_key IS NOT NULL
        ), overtaking AS (
            INSERT INTO stint._dead_keys
            SELECT o.* FROM ended AS j, stint._overtakes(j.id, j.queue, j.ordering_key, j.debounce_key, j.metadata) AS o
            WHERE (SELECT true FROM stint._dead_keys AS k ORDER BY k.job_id LIMIT 1)
              AND j.may_have_had_effect AND num_nonnulls(j.ordering_key, j.debounce_key) > 0
            ON CONFLICT DO NOTHING
        ), listed AS (
            INSERT INTO stint._unsuccessful (job_id, state, queue)
            SELECT j.id, j.state, j.queue FROM ended AS j WHERE j.state NOT IN ('succeeded', 'dead')
        )
        SELECT * FROM ended AS j WHERE j.state <> 'succeeded' OR num_nonnulls(j.debounce_key, j.options, j.extras) > 0
    LOOP
        IF e.state <> 'succeeded' THEN
            failed := failed || e.id;
        ELSIF e.extras ? 'linked' THEN
            linked := linked || e.id;
        END IF;
        IF e.extras ? 'breaker' AND e.state = 'succeeded' THEN
            healthy := healthy || e.id;
        END IF;
        IF e.extras ? 'parent' THEN
            children := children || e.id;
        END IF;
        IF e.options ? 'expires_at' THEN
            expiring := expiring || e.id;
        END IF;
        IF e.debounce_key IS NOT NULL OR e.options ? 'unique_key' THEN
            PERFORM stint._release_key(e.id, e.queue, coalesce(e.debounce_key, e.options ->> 'unique_key'),
                                       e.extras ->> 'topic', is_unique => e.debounce_key IS NULL);
        END IF;
        IF dead THEN
            PERFORM stint._enqueue_follow_up(e.id);
        ELSIF NOT e.may_have_had_effect THEN
            -- The job had no effect, so its key may be used again. If it was a follow-up, it no longer stands in
            -- the way of replaying its dead letter.
            IF e.idempotency_key IS NOT NULL THEN
                PERFORM stint._free_key(e.queue, e.idempotency_key, e.id, in_history => true),
                        stint._release_key(e.id, e.queue, e.idempotency_key, chr(31), is_unique => false);
            END IF;
            IF e.producer = 'stint' THEN
                DELETE FROM stint._follow_ups AS f WHERE f.job_id = ANY (ARRAY(
                    SELECT l.job_id FROM stint._follow_ups AS l WHERE l.follow_up_id = e.id FOR UPDATE SKIP LOCKED));
            END IF;
        END IF;
    END LOOP;
    IF expiring IS NOT NULL THEN
        DELETE FROM stint._expiries AS x WHERE x.job_id = ANY (expiring);
    END IF;
    IF healthy IS NOT NULL THEN
        PERFORM stint._close_breakers(healthy);
    END IF;
    IF children IS NOT NULL THEN
        PERFORM stint._track_children(children, dead);
    END IF;
    IF linked IS NOT NULL THEN
        PERFORM stint._free_waiters(linked);
    END IF;
    IF failed IS NOT NULL THEN
        PERFORM stint._note_failures(failed, dead);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._on_end IS 'Does what follows from these jobs having just finished, or having died.';
-- +goose StatementEnd

-- sql/functions/enqueue/_on_enqueue.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._on_enqueue(j stint.jobs) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF j.options ? 'expires_at' THEN
        INSERT INTO stint._expiries (job_id, expires_at) VALUES (j.id, (j.options ->> 'expires_at')::timestamptz)
        ON CONFLICT (job_id) DO UPDATE SET expires_at = excluded.expires_at;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._on_enqueue IS
    'Fills the side tables that a job''s options need, when it is enqueued, debounced or replayed.';
-- +goose StatementEnd

-- sql/functions/tenants/_only_held.sql
-- +goose StatementBegin
-- A tenant that has no room may have jobs at every priority. This passes over such a lane for far less than a pick.
CREATE OR REPLACE FUNCTION stint._only_held(queue text, cursor jsonb, now timestamptz, rooms jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    priority smallint := (cursor -> 'lane')::integer >> 1;
    from_run_at timestamptz := cursor ->> 'run_at';
    tenant text := '';
BEGIN
    FOR step IN 1 .. 10 LOOP
        SELECT j.tenant INTO tenant FROM stint.jobs AS j
        WHERE j.queue = queue AND j.priority = priority AND j.tenant > tenant AND j.run_at BETWEEN from_run_at AND now
          AND NOT j._parked
        ORDER BY j.tenant LIMIT 1;
        EXIT WHEN (rooms -> tenant -> 'room' = '0') IS NOT TRUE;
    END LOOP;
    RETURN tenant IS NULL;
END
$$;

COMMENT ON FUNCTION stint._only_held IS 'Whether all due jobs of a lane are of a few tenants that have no room.';
-- +goose StatementEnd

-- sql/functions/dead/_order_keys.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._order_keys(ordering_key text, debounce_key text, topic text) RETURNS text[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT array_remove(ARRAY['o' || ordering_key, 'd' || stint._debounce_slot(debounce_key, topic)], NULL)
$$;

COMMENT ON FUNCTION stint._order_keys IS
    'The keys, for stint._dead_keys, under which a job must not run after a later one.';
-- +goose StatementEnd

-- sql/functions/schedules/_other_source.sql
-- +goose StatementBegin
-- A schedule stays its source's while every process is down. Only the same job at the same times can pass to
-- another source then, as when a program is renamed.
CREATE OR REPLACE FUNCTION stint._other_source(definition jsonb, new_source text) RETURNS text
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN (
        SELECT s.source FROM stint.schedules AS s
        WHERE s.name = definition ->> 'name' AND s.source <> new_source AND NOT s.removed
          AND ((s.cron, s.zone, s.queue, s.payload) <>
               (definition ->> 'cron', definition ->> 'zone', definition ->> 'queue', definition -> 'payload')
               OR EXISTS (SELECT FROM stint._declarations AS d
                          WHERE d.source = s.source AND s.name = ANY (d.names)
                            AND d.stopped_at IS NULL AND d.expires_at > clock_timestamp())));
END
$$;

COMMENT ON FUNCTION stint._other_source IS
    'The source that has a schedule of this name, if that keeps a new source from declaring it.';
-- +goose StatementEnd

-- sql/functions/claim/_outbound_key.sql
-- +goose StatementBegin
-- Outside services remember these keys, so no derivation may ever change. For a job with no _extras the worker
-- computes the last one, from the id and created_at, by itself.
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

-- sql/functions/end/_outcome_of.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._outcome_of(ids bigint[], dead boolean) RETURNS TABLE (
    id bigint, queue text, state text, may_have_had_effect boolean, holds_line boolean, producer text,
    idempotency_key text, metadata jsonb, ordering_key text, tenant text, debounce_key text, options jsonb, extras jsonb
)
LANGUAGE sql STABLE
AS $$
    SELECT f.id, f.queue, f.state,
           f.state = 'succeeded' OR f.possible_duplicate
               OR CASE WHEN f._extras ? 'flow' THEN stint._left_effects(f.id) ELSE false END, false, f.producer,
           f.idempotency_key, f.metadata, f.ordering_key, f.tenant, f.debounce_key, f.options, f._extras
    FROM stint.finished_jobs AS f WHERE NOT dead AND f.id = ANY (ids)
    UNION ALL
    SELECT d.id, d.queue, 'dead', stint._needs_force(d.reason), d.holds_line, d.producer,
           d.idempotency_key, d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.options, d._extras
    FROM stint.dead_letters AS d WHERE dead AND d.id = ANY (ids)
$$;

COMMENT ON FUNCTION stint._outcome_of IS 'What stint._on_end needs of jobs that have finished, or that have died.';
-- +goose StatementEnd

-- sql/functions/dead/_overtakes.sql
-- +goose StatementBegin
-- A finished job has its topic only in its metadata, where a producer may also have put one. So
-- a debounce key is looked up both with and without it.
CREATE OR REPLACE FUNCTION stint._overtakes(id bigint, queue text, ordering_key text, debounce_key text, metadata jsonb)
RETURNS SETOF stint._dead_keys
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    key text COLLATE "C";
BEGIN
    FOREACH key IN ARRAY stint._order_keys(ordering_key, debounce_key, NULL)
        || CASE WHEN metadata ? 'topic' THEN stint._order_keys(NULL, debounce_key, metadata ->> 'topic') END
    LOOP
        RETURN QUERY
        SELECT id, true, d.queue, d.key
        FROM (SELECT * FROM stint._dead_keys AS k
              WHERE k.queue = queue AND k.key = key AND NOT k.overtakes AND k.job_id < id
              ORDER BY k.job_id DESC LIMIT 1) AS d
        WHERE NOT EXISTS (SELECT FROM stint._dead_keys AS k
                          WHERE k.queue = queue AND k.key = key AND k.overtakes AND k.job_id > d.job_id);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._overtakes IS
    'The rows to add to stint._dead_keys for a job that has had its effect: '
    'one for each of its keys under which it is the first to pass a dead letter.';
-- +goose StatementEnd

-- sql/functions/order/_park.sql
-- +goose StatementBegin
-- The jobs of a queue that share an ordering key form a line, and run one at a time. Parking a job takes it out of
-- the claim index, so that claims do not read it again until stint._unpark finds it first in its line.
CREATE OR REPLACE FUNCTION stint._park(queue text, tids tid[], now timestamptz, further integer) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    keys text[];
    last_ids bigint[];
BEGIN
    WITH parked AS (UPDATE stint.jobs AS j SET _parked = true WHERE j.ctid = ANY (tids) RETURNING j.ordering_key, j.id)
    SELECT array_agg(l.ordering_key), array_agg(l.id) INTO keys, last_ids
    FROM (SELECT p.ordering_key, max(p.id) AS id FROM parked AS p GROUP BY 1) AS l;
    IF further = 0 THEN
        RETURN;
    END IF;

    -- Park the jobs behind these too, or a worker with one free slot would need a claim for each job of a stuck
    -- line. None of them can be first, since each has a parked job ahead of it.
    tids := ARRAY(
        SELECT n.ctid FROM unnest(keys, last_ids) AS l (key, id),
        LATERAL (
            SELECT j.ctid, j._parked, j.run_at FROM stint.jobs AS j
            WHERE j.queue = queue AND j.ordering_key = l.key AND NOT j._head AND j.id > l.id
            ORDER BY j.ordering_key, j._head DESC, j.id LIMIT further / cardinality(keys)) AS n
        WHERE NOT n._parked AND n.run_at <= now);
    UPDATE stint.jobs AS j SET _parked = true
    WHERE j.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint.jobs AS l
        WHERE l.ctid = ANY (tids) AND l.run_at <= now AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED));
END
$$;

COMMENT ON FUNCTION stint._park IS
    'Parks jobs that a claim has locked and whose turn has not come, and up to further of the due jobs behind them. '
    'The caller holds stint._lock_lines.';
-- +goose StatementEnd

-- sql/functions/schedules/_pause_schedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._pause_schedule(schedule text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE;
    IF NOT s.paused THEN
        UPDATE stint.schedules AS l SET paused = true, next_at = NULL, _paused_from = l.next_at
        WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, details)
        VALUES ('pause_schedule', why, s.queue, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN s.name IS NOT NULL;
END
$$;

COMMENT ON FUNCTION stint._pause_schedule IS
    'Stops a schedule''s ticks. Returns false if there is no such schedule. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/inspect/_percentiles.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._percentiles(histograms jsonb[], OUT p50 double precision, OUT p99 double precision)
LANGUAGE plpgsql IMMUTABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
AS $$
DECLARE
    seconds double precision[];
    up_to double precision[];
BEGIN
    -- The status of 200 queues takes 600 calls. Text and floats are quicker here than jsonb and numeric.
    SELECT array_agg(c.bound / 1e6::double precision), array_agg(c.up_to) INTO seconds, up_to
    FROM (SELECT b.bound, sum(b.n) OVER (ORDER BY b.bound ROWS UNBOUNDED PRECEDING) AS up_to
          FROM (SELECT e.key::bigint AS bound, sum(e.value::bigint::double precision) AS n
                FROM unnest(histograms) AS h, jsonb_each_text(h) AS e
                WHERE e.key COLLATE "C" <> 'sum' GROUP BY 1) AS b) AS c;
    -- width_bucket counts the buckets that end before the percentile's rank.
    p50 := seconds[width_bucket(ceil(up_to[cardinality(up_to)] * 50 / 100) - 1, up_to) + 1];
    p99 := seconds[width_bucket(ceil(up_to[cardinality(up_to)] * 99 / 100) - 1, up_to) + 1];
END
$$;

COMMENT ON FUNCTION stint._percentiles IS
    'The median and the 99th percentile of some histograms together, in seconds, '
    'each rounded up to its bucket''s bound. Access: reader.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._pick;

-- sql/functions/claim/_pick.sql
-- +goose StatementBegin
-- Step 2 of stint._claim. tids are the rows it locked, bytes the size of their payloads, and resume the new cursor.
-- more says that the lane may have further due jobs. share, wait and rooms are always null here.
CREATE OR REPLACE FUNCTION stint._pick(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[],
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer,
    OUT wait double precision, OUT rooms jsonb
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    lane smallint := cursor -> 'lane';
    from_run_at timestamptz := cursor ->> 'run_at';
    from_id bigint := cursor -> 'id';
    behind record;
BEGIN
    -- The jobs that stint._unpark has just locked are not in the lane's index.
    IF cardinality(unparked) > 0 THEN
        SELECT array_agg(b.ctid) AS tids, sum(b._bytes) AS bytes, bool_and(b.plain) AS plain INTO behind
        FROM (SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain FROM stint.jobs AS j
              WHERE j.id = ANY (unparked) AND j._lane = lane AND j.run_at <= now
                AND stint._claimable(j, take_suspect, worker_version)
              LIMIT want) AS b;
        want := want - coalesce(cardinality(behind.tids), 0);
    END IF;

    WITH locked AS MATERIALIZED (
        SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain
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
    more := coalesce(cardinality(tids) = want, want = 0 AND cardinality(unparked) > 0, false);
    IF cardinality(unparked) > 0 THEN
        tids := behind.tids || tids;
        bytes := coalesce(bytes, 0) + coalesce(behind.bytes, 0);
        plain := plain IS NOT FALSE AND behind.plain IS NOT FALSE;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick IS
    'Locks the next due jobs of a lane with no tenants. Unless they are plain they must pass stint._sift. '
    'Its result has the shape of stint._pick_fairly''s.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._pick_fairly;

-- sql/functions/claim/_pick_fairly.sql
-- +goose StatementBegin
-- Step 2 of stint._claim for a lane with tenants, which it serves round-robin. The results are as for stint._pick.
--
-- A round gives one job to each tenant that has one due, in name order. It may span claims, so the cursor holds the
-- tenant served last. If a whole round fits in one claim, the places left are shared evenly. Jobs with no tenant
-- take their share, in stint._pick, at the end of each round. rules are from stint._tenant_rules, or null if
-- there are none. rooms are then those of the tenants that it met, and wait the seconds until they may allow more.
CREATE OR REPLACE FUNCTION stint._pick_fairly(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[], with_untenanted boolean, rules jsonb,
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer,
    OUT wait double precision, OUT rooms jsonb
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    priority smallint := (cursor -> 'lane')::integer >> 1;
    from_run_at timestamptz := cursor ->> 'run_at';
    after text := coalesce(cursor ->> 'tenant', '');
    served integer;
    last_tenant text;
    rest tid[];
BEGIN
    IF cardinality(unparked) > 0 THEN
        from_run_at := least(from_run_at, (SELECT min(j.run_at) FROM stint.jobs AS j WHERE j.id = ANY (unparked)));
    END IF;

    -- A round has to read past every job that is scheduled for later, so skip it if all the due jobs may start.
    IF after = '' THEN
        SELECT d.* INTO tids, rooms FROM stint._all_due(queue, (cursor -> 'lane')::smallint, from_run_at, now,
                                                        want - coalesce(with_untenanted, false)::integer, rules) AS d;
        IF tids IS NOT NULL THEN
            SELECT array_agg(l.ctid), sum(l._bytes), bool_and(l.plain) INTO tids, bytes, plain
            FROM (SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain FROM stint.jobs AS j
                  WHERE j.ctid = ANY (tids) AND (j.run_at <= now AND NOT j._parked AND j._lease_token IS NULL) IS TRUE
                    AND stint._claimable(j, take_suspect, worker_version)
                  FOR UPDATE SKIP LOCKED) AS l;
            more := false;
            resume := '{"tenant": ""}';
            RETURN;
        END IF;
    END IF;

    IF rules IS NOT NULL THEN
        SELECT r.* INTO tids, served, last_tenant, rooms, wait FROM stint._round_by_rules(
            queue, priority, after, from_run_at, now, want, take_suspect, worker_version, rules) AS r;
        SELECT sum(j._bytes), bool_and(NOT stint._needs_sift(j)) INTO bytes, plain
        FROM stint.jobs AS j WHERE j.ctid = ANY (tids);
    ELSE
        -- A loose index scan: each step locks the first due job of the next tenant.
        WITH RECURSIVE round AS (
            SELECT after COLLATE "C" AS tenant, NULL::tid AS tid, 0 AS bytes, true AS plain
            UNION ALL
            SELECT h.* FROM round AS r,
            LATERAL (
                SELECT j.tenant, j.ctid, j._bytes, NOT stint._needs_sift(j)
                FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant
                  AND j.run_at BETWEEN from_run_at AND now
                  AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
                ORDER BY j.tenant, j.run_at, j.id LIMIT 1
                FOR UPDATE SKIP LOCKED) AS h
        )
        SELECT array_agg(r.tid), count(*), max(r.tenant), sum(r.bytes), bool_and(r.plain)
        INTO tids, served, last_tenant, bytes, plain
        FROM (SELECT * FROM round AS r WHERE r.tid IS NOT NULL LIMIT want) AS r;
    END IF;

    resume := jsonb_build_object('tenant', CASE WHEN served = want THEN last_tenant ELSE '' END);
    more := true;
    IF served = want THEN
        share := 0; -- The round is not over.
    ELSIF after <> '' THEN
        share := 1; -- A round that an earlier claim began has ended.
    ELSIF served = 0 THEN
        more := false;
    ELSE
        -- A whole round fitted, so each tenant gets up to share jobs, one of which it already has.
        share := want / (served + coalesce(with_untenanted, false)::integer);
        SELECT array_agg(m.ctid), share = 1 OR coalesce(max(m.n) = share - 1, false) INTO rest, more
        FROM (SELECT j.tenant, j.run_at, j.id FROM stint.jobs AS j WHERE share > 1 AND j.ctid = ANY (tids)) AS t,
        LATERAL (
            SELECT l.ctid, row_number() OVER () AS n FROM (
                SELECT j.ctid FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant = t.tenant
                  AND (j.run_at, j.id) > (t.run_at, t.id) AND j.run_at <= now
                  AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
                ORDER BY j.run_at, j.id
                LIMIT least(share, (rooms -> t.tenant -> 'room')::integer) - 1
                FOR UPDATE SKIP LOCKED) AS l) AS m;
        IF rest IS NOT NULL THEN
            tids := tids || rest;
            SELECT sum(j._bytes), bool_and(NOT stint._needs_sift(j)) INTO bytes, plain
            FROM stint.jobs AS j WHERE j.ctid = ANY (tids);
        END IF;
        IF NOT more THEN
            share := NULL;
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick_fairly IS
    'Locks the next due jobs of a lane, tenant by tenant. '
    'share is how many jobs with no tenant may follow; null is any number.';
-- +goose StatementEnd

-- sql/functions/enqueue/_place_job.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._place_job(j stint.jobs, topic text) RETURNS bigint
LANGUAGE plpgsql
AS $$
BEGIN
    IF j.debounce_key IS NOT NULL THEN
        RETURN stint._debounce(j, topic);
    ELSIF j.options ? 'unique_key' THEN
        RETURN stint._insert_unique(j, topic);
    END IF;
    RETURN stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._place_job IS
    'Inserts a job that has its id and its idempotency key, or folds it into another. '
    'Returns the id that stands for it.';
-- +goose StatementEnd

-- sql/functions/end/_prune.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/end/_prune_audit.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_audit(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    keep_from timestamptz := now - (SELECT s.keep_audit FROM stint.settings AS s);
    pruned integer;
BEGIN
    IF keep_from IS NULL THEN
        RETURN 0;
    END IF;
    -- The oldest entries have the lowest ids. Those that say who shortened the log are never pruned,
    -- and those that stint._sent_once reads last as long as their job.
    DELETE FROM stint.audit_log AS a WHERE a.id = ANY (ARRAY(
        SELECT l.id FROM stint.audit_log AS l
        WHERE l.at < keep_from AND l.id = ANY (ARRAY(
            SELECT o.id FROM stint.audit_log AS o
            WHERE CASE WHEN o.at >= keep_from THEN true
                       WHEN o.action = 'replay' AND o.details ? 'force'
                       THEN NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = o.job_id OFFSET 0)
                       ELSE o.action <> 'configure' END
            ORDER BY o.id LIMIT batch))
        FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_audit IS 'stint._prune for the audit log, if keep_audit is set.';
-- +goose StatementEnd

-- sql/functions/wait/_prune_blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_blockers(batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    waiters bigint[] := ARRAY(SELECT p.job_id FROM stint._pruned_waiters AS p ORDER BY p.job_id LIMIT batch);
    blockers bigint[];
BEGIN
    IF waiters = '{}' THEN
        RETURN 0;
    END IF;
    WITH gone AS (
        DELETE FROM stint._blockers AS e WHERE e.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._blockers AS l WHERE l.job_id = ANY (waiters) LIMIT batch))
        RETURNING e.blocker_id
    )
    SELECT ARRAY(TABLE gone) INTO blockers;

    DELETE FROM stint._blocker_outcomes AS c
    WHERE c.job_id = ANY (blockers)
      AND (SELECT true FROM stint._blockers AS e WHERE e.blocker_id = c.job_id LIMIT 1) IS NULL;
    DELETE FROM stint._pruned_waiters AS p
    WHERE p.job_id = ANY (waiters)
      AND (SELECT true FROM stint._blockers AS e WHERE e.job_id = p.job_id LIMIT 1) IS NULL;
    RETURN cardinality(blockers);
END
$$;

COMMENT ON FUNCTION stint._prune_blockers IS
    'Forgets up to one batch of the blockers of jobs whose history is gone, and returns how many.';
-- +goose StatementEnd

-- sql/functions/bulk/_prune_bulk_runs.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_bulk_runs(now timestamptz) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH runs AS (
        DELETE FROM stint.bulk_runs AS r WHERE r.id = ANY (ARRAY(
            SELECT l.id FROM stint.bulk_runs AS l
            WHERE coalesce(l.stepped_at + interval '7 days', l.planned_at + interval '1 day') < now
            ORDER BY l.id LIMIT 10 FOR UPDATE SKIP LOCKED))
        RETURNING r.id
    )
    DELETE FROM stint._bulk_parts AS p WHERE p.run_id = ANY (ARRAY(TABLE runs));
END
$$;

COMMENT ON FUNCTION stint._prune_bulk_runs IS 'stint._prune for bulk runs.';
-- +goose StatementEnd

-- sql/functions/end/_prune_queue.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_queue(queue text, now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    settings stint.queues;
    history_to timestamptz;
    keys_to timestamptz;
    pruned integer;
    expired record;
    freed_to timestamptz;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = queue;
    history_to := now - coalesce(settings.keep_finished, '24 hours');
    keys_to := now - coalesce(settings.keep_keys, '30 days');

    -- stint._keep_outcome keeps what a repeat of a key needs.
    DELETE FROM stint.finished_jobs AS f WHERE f.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint.finished_jobs AS l WHERE l.queue = queue AND l.finished_at < history_to
        ORDER BY l.finished_at LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;

    FOR expired IN
        DELETE FROM stint._outcomes AS o WHERE o.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._outcomes AS l WHERE l.queue = queue AND l.completed_at < keys_to
            ORDER BY l.completed_at LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING o.job_id, o.key
    LOOP
        PERFORM stint._free_key(queue, expired.key, expired.job_id);
        pruned := pruned + 1;
    END LOOP;

    -- With keep_keys shorter than keep_finished, keys are freed while their jobs are still in the history, and
    -- _keys_freed_to records how far that has got. An uncommitted stint.configure_queue locks that row, and must
    -- not make a worker wait.
    IF keys_to > history_to AND EXISTS (SELECT FROM stint.queues AS q WHERE q.name = queue FOR UPDATE SKIP LOCKED) THEN
        FOR expired IN
            SELECT f.id AS job_id, f.idempotency_key AS key, f.finished_at FROM stint.finished_jobs AS f
            WHERE f.queue = queue AND f.finished_at > settings._keys_freed_to AND f.finished_at < keys_to
            ORDER BY f.finished_at FETCH FIRST batch ROWS WITH TIES
        LOOP
            PERFORM stint._free_key(queue, expired.key, expired.job_id, in_history => true)
            WHERE expired.key IS NOT NULL;
            freed_to := expired.finished_at;
            pruned := pruned + 1;
        END LOOP;
        UPDATE stint.queues AS q SET _keys_freed_to = freed_to WHERE freed_to IS NOT NULL AND q.name = queue;
    END IF;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_queue IS 'stint._prune for one queue.';
-- +goose StatementEnd

-- sql/functions/end/_prune_queues.sql
-- +goose StatementBegin
-- It goes once round the queues, from where the last batch stopped. So a run of batches visits each queue once.
CREATE OR REPLACE FUNCTION stint._prune_queues(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    start text COLLATE "C" := coalesce((SELECT c.queue FROM stint._prune_cursor AS c WHERE c.one), '');
    name text COLLATE "C" := start;
    wrapped boolean := false;
    pruned integer := 0;
BEGIN
    WHILE pruned < batch LOOP
        pruned := pruned + stint._prune_queue(name, now, batch - pruned);
        IF pruned >= batch THEN
            INSERT INTO stint._prune_cursor VALUES (true, name) ON CONFLICT (one) DO UPDATE SET queue = name;
            EXIT;
        END IF;
        -- A queue that never had a worker has no row in stint.queues, but may have cancelled jobs.
        name := least(
            (SELECT f.queue FROM stint.finished_jobs AS f WHERE f.queue > name ORDER BY f.queue LIMIT 1),
            (SELECT o.queue FROM stint._outcomes AS o WHERE o.queue > name ORDER BY o.queue LIMIT 1));
        EXIT WHEN wrapped AND (name < start) IS NOT TRUE OR name IS NULL AND start = '';
        wrapped := wrapped OR name IS NULL;
        name := coalesce(name, '');
    END LOOP;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_queues IS 'stint._prune for the history and the keys of every queue.';
-- +goose StatementEnd

-- sql/functions/inspect/_prune_statistics.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_statistics(now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    keep_from timestamptz := now - interval '7 days';
    pruned integer;
BEGIN
    DELETE FROM stint._flushes AS f
    WHERE f.source = ANY (ARRAY(
        SELECT l.source FROM stint._flushes AS l WHERE l.at < keep_from ORDER BY l.source FOR UPDATE SKIP LOCKED));
    DELETE FROM stint._statistics AS s WHERE s.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._statistics AS l WHERE l.period IN ('minute', 'hour') AND l.at < keep_from
        LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_statistics IS 'stint._prune for statistics older than 7 days.';
-- +goose StatementEnd

-- sql/functions/tenants/_prune_tenants.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._prune_tenants(now timestamptz) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = on
AS $$
BEGIN
    -- It reads both tables whole, so it is done once an hour.
    INSERT INTO stint._chores AS c VALUES ('tenants', now + interval '1 hour')
    ON CONFLICT (name) DO UPDATE SET due_at = excluded.due_at WHERE c.due_at NOT BETWEEN now AND excluded.due_at;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    DELETE FROM stint._failures AS f WHERE f.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint._failures AS l
        WHERE l.at < now - interval '30 days'
           OR NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = l.queue AND q.break_after IS NOT NULL)
        FOR UPDATE SKIP LOCKED));
    DELETE FROM stint._tenant_states AS s
    WHERE CASE WHEN s.idle_at < now - interval '1 hour' AND s.trial_id IS NULL
                AND NOT EXISTS (SELECT FROM stint.tenants AS t WHERE t.queue = s.queue AND t.name = s.tenant)
               THEN stint._lock_tenants(s.queue) END;
END
$$;

COMMENT ON FUNCTION stint._prune_tenants IS 'Forgets the failures and the spending that no longer bear on any claim.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._publish;

-- sql/functions/enqueue/_publish.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._publish(
    topic text, payload jsonb, idempotency_key text, run_at timestamptz, priority integer, max_attempts integer,
    correlation_id text, metadata jsonb, ordering_key text, tenant text, debounce_key text,
    subscribers jsonb DEFAULT NULL, options jsonb DEFAULT NULL, inherited_tenant text DEFAULT NULL
) RETURNS TABLE (queue text, id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    j stint.jobs;
BEGIN
    PERFORM stint._check_topic(topic);
    IF metadata IS NULL OR jsonb_typeof(metadata) = 'object' THEN
        metadata := coalesce(metadata, '{}') || jsonb_build_object('topic', topic);
    END IF;
    -- Before the loop: a bad call must not go unnoticed until the topic gets its first subscriber.
    j := stint._new_job(topic, payload, idempotency_key, run_at, priority, max_attempts,
                        correlation_id, metadata, ordering_key, tenant, debounce_key, options);
    IF tenant IS NULL AND inherited_tenant <> '' THEN
        j := stint._inherit_tenant(j, inherited_tenant);
    END IF;

    -- In one order, so that two publishers of one key cannot deadlock.
    FOR queue IN
        SELECT s.queue FROM stint.subscriptions AS s WHERE s.topic = topic AND subscribers IS NULL
        UNION ALL SELECT jsonb_array_elements_text(subscribers) ORDER BY 1
    LOOP
        IF (octet_length(queue) BETWEEN 1 AND 128) IS NOT TRUE THEN
            PERFORM stint._refuse('queue');
        END IF;
        j.queue := queue;
        SELECT e.id, e.duplicate, e.state INTO id, duplicate, state FROM stint._add_job(j, topic) AS e;
        IF j.correlation_id IS NULL THEN
            j.correlation_id := coalesce(CASE WHEN duplicate THEN stint._get(id) ->> 'correlation_id' END, id::text);
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._publish IS
    'stint.publish, with a row for each subscriber. A caller that has read who they are may say so. Access: producer.';
-- +goose StatementEnd

-- sql/functions/bulk/_purge.sql
-- +goose StatementBegin
-- A tenant's keys, its name and its correlation ids may all be personal, so nothing is kept of its jobs.
CREATE OR REPLACE FUNCTION stint._purge(ids bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
BEGIN
    PERFORM stint._free_key(f.queue, f.idempotency_key, f.id)
    FROM stint.finished_jobs AS f WHERE f.id = ANY (ids) AND num_nonnulls(f.idempotency_key) = 1;
    DELETE FROM stint.finished_jobs AS f WHERE f.id = ANY (ids);
    PERFORM stint._free_key(o.queue, o.key, o.job_id) FROM stint._outcomes AS o WHERE o.job_id = ANY (ids);
    DELETE FROM stint._outcomes AS o WHERE o.job_id = ANY (ids);
    DELETE FROM stint._ended_keys AS k WHERE k.job_id = ANY (ids);
    DELETE FROM stint._dead_keys AS k WHERE k.job_id = ANY (ids);
    DELETE FROM stint.audit_log AS a WHERE a.job_id = ANY (ids);
    UPDATE stint._blocker_outcomes AS c SET tenant = NULL, result = NULL WHERE c.job_id = ANY (ids);
END
$$;

COMMENT ON FUNCTION stint._purge IS 'Deletes what is left of erased jobs: their history, keys and audit entries.';
-- +goose StatementEnd

-- sql/functions/schedules/_put_schedule.sql
-- +goose StatementBegin
-- definition has the columns that a user sets, and next_at: the first tick from now. That is
-- used only if the timing has changed, so that setting a schedule again loses no tick.
CREATE OR REPLACE FUNCTION stint._put_schedule(definition jsonb, new_source text, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    d stint.schedules := jsonb_populate_record(NULL::stint.schedules, definition - 'payload');
    old stint.schedules;
    same_timing boolean;
BEGIN
    -- Read apart, or a payload of JSON null would become SQL's.
    d.payload := definition -> 'payload';
    IF octet_length(d.payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size', format('schedule "%s": ', d.name));
    END IF;
    -- Most calls change nothing, and must not lock a row that is about to tick.
    PERFORM FROM stint.schedules AS s
    WHERE s.name = d.name AND NOT s.removed
      AND (s.cron, s.zone, s.queue, s.payload, s.missed, s.max_missed, s.skip_if_unfinished, s.source)
          IS NOT DISTINCT FROM
          (d.cron, d.zone, d.queue, d.payload, d.missed, d.max_missed, d.skip_if_unfinished, new_source);
    IF FOUND THEN
        RETURN false;
    END IF;

    SELECT * INTO old FROM stint.schedules AS s WHERE s.name = d.name FOR UPDATE;
    same_timing := (old.cron, old.zone) = (d.cron, d.zone) AND NOT old.removed;
    IF NOT same_timing THEN
        PERFORM stint._drop_due_ticks(old);
    END IF;
    INSERT INTO stint.schedules AS s (
        name, cron, zone, queue, payload, missed, max_missed, skip_if_unfinished, source, next_at, _planned_at)
    VALUES (d.name, d.cron, d.zone, d.queue, d.payload, d.missed, d.max_missed, d.skip_if_unfinished, new_source,
            d.next_at, clock_timestamp())
    ON CONFLICT (name) DO UPDATE
    SET cron = d.cron, zone = d.zone, queue = d.queue, payload = d.payload,
        missed = d.missed, max_missed = d.max_missed,
        skip_if_unfinished = d.skip_if_unfinished, source = new_source, removed = false,
        next_at = CASE WHEN s.paused THEN NULL WHEN same_timing THEN s.next_at ELSE d.next_at END,
        _paused_from = CASE WHEN NOT s.paused THEN NULL WHEN same_timing THEN s._paused_from ELSE d.next_at END,
        _planned_at = CASE WHEN same_timing THEN s._planned_at ELSE excluded._planned_at END,
        _fired = CASE WHEN same_timing THEN s._fired ELSE '{}' END;
    INSERT INTO stint.audit_log (action, note, queue, details)
    VALUES ('set_schedule', why, d.queue,
            definition - '{name,queue,payload,next_at}'::text[]
            || jsonb_build_object('schedule', d.name, 'source', new_source));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._put_schedule IS
    'Makes or changes a schedule, keeping its pause and its history. Returns false if it was so already.';
-- +goose StatementEnd

-- sql/functions/inspect/_queue_names.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._queue_names() RETURNS text[]
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE found (queue) AS (
            SELECT ''::text COLLATE "C"
            UNION ALL
            SELECT least((SELECT min(q.name) FROM stint.queues AS q WHERE q.name > f.queue),
                         (SELECT min(j.queue) FROM stint.jobs AS j WHERE j.queue > f.queue AND NOT j._parked),
                         (SELECT min(w.queue) FROM stint._waiting_jobs AS w WHERE w.queue > f.queue),
                         (SELECT min(d.queue) FROM stint.dead_letters AS d WHERE d.queue > f.queue),
                         (SELECT min(l.queue) FROM stint.finished_jobs AS l WHERE l.queue > f.queue),
                         (SELECT min(k.queue) FROM stint._keys AS k WHERE k.queue > f.queue),
                         (SELECT min(k.queue) FROM stint._topic_keys AS k WHERE k.queue > f.queue))
            FROM found AS f WHERE f.queue IS NOT NULL)
        SELECT f.queue FROM found AS f WHERE f.queue <> '');
END
$$;

COMMENT ON FUNCTION stint._queue_names IS
    'Every queue that has settings, a job in any state or a key, in order. Access: reader.';
-- +goose StatementEnd

-- sql/functions/dead/_quoting_follow_ups.sql
-- +goose StatementBegin
-- A follow-up shares its dead letter's correlation id. With none to go by, the tables are scanned.
CREATE OR REPLACE FUNCTION stint._quoting_follow_ups(correlation text) RETURNS TABLE (id bigint, job_id jsonb)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan
AS $$
BEGIN
    RETURN QUERY
    SELECT j.id, j.payload -> 'job_id' FROM stint.jobs AS j
    WHERE (correlation IS NULL OR j.correlation_id = correlation) AND j._follow_up AND j.payload ->> 'last_error' <> ''
    UNION ALL
    SELECT d.id, d.payload -> 'job_id' FROM stint.dead_letters AS d
    WHERE (correlation IS NULL OR d.correlation_id = correlation) AND d._follow_up AND d.payload ->> 'last_error' <> ''
    UNION ALL
    SELECT f.id, f.payload -> 'job_id' FROM stint.finished_jobs AS f
    WHERE (correlation IS NULL OR f.correlation_id = correlation)
      AND f.producer = 'stint' AND f.payload ->> 'last_error' <> '';
END
$$;

COMMENT ON FUNCTION stint._quoting_follow_ups IS 'The on_dead follow-ups that hold an error, each with its job''s id.';
-- +goose StatementEnd

-- sql/functions/order/_raise_floors.sql
-- +goose StatementBegin
-- To find a line's first job, a claim reads past those that are due later, and past the dead index entries that an
-- old snapshot keeps. When that has taken long it records a floor, from which the next claim starts.
--
-- A floor must hide no job that could be first. So whoever adds a job to a line, or changes its time, calls
-- stint._join_lines. That holds the line's lock until it commits, and drops a floor that is above the job. A retry
-- need not, since no floor is raised past a job that has been tried.
CREATE OR REPLACE FUNCTION stint._raise_floors(queue text, tids tid[], now timestamptz) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    keys text[] := ARRAY(SELECT j.ordering_key FROM stint.jobs AS j
                         WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1);
BEGIN
    IF keys = '{}' OR NOT stint._lock_lines(queue) THEN
        RETURN;
    END IF;
    keys := ARRAY(SELECT k FROM unnest(keys) AS k
                  WHERE pg_try_advisory_xact_lock(1937008949, stint._floor_lock(queue, k)));

    -- A statement of its own, so that its snapshot has all that the locks' last holders committed.
    INSERT INTO stint._floors (id, until, queue, line)
    SELECT front.id, least(old.until, passed.due_at, 'infinity'), queue, stint._digest(k)
    FROM unnest(keys) AS k
    CROSS JOIN stint._line_front(queue, k, now) AS front
    LEFT JOIN stint._floor(queue, k) AS old ON old.until > now
    CROSS JOIN LATERAL (
        SELECT min(CASE WHEN j._parked OR j._guarantee IS NOT NULL THEN '-infinity' ELSE j.run_at END) AS due_at
        FROM (SELECT * FROM stint._line_from(queue, k, false, coalesce(old.id, 0)) AS l WHERE l.id < front.id) AS j
    ) AS passed
    WHERE (passed.due_at > now) IS NOT FALSE AND front.id > coalesce(old.id, 0);
END
$$;

COMMENT ON FUNCTION stint._raise_floors IS
    'Records where the lines of these jobs, which a claim has locked, now begin.';
-- +goose StatementEnd

-- sql/functions/wait/_read_blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_blockers(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    ids jsonb := given -> 'after';
    bad jsonb;
BEGIN
    IF jsonb_typeof(given -> 'regardless') <> 'boolean' THEN
        RAISE EXCEPTION '%regardless must be true or false', place USING ERRCODE = 'ST400', HINT = 'Leave out quotes.';
    ELSIF ids IS NULL AND given -> 'regardless' = 'true' THEN
        RAISE EXCEPTION '%regardless is given without after', place USING ERRCODE = 'ST400',
            HINT = 'List the jobs to wait for, as in {"after": [41, 42], "regardless": true}.';
    ELSIF ids IS NULL THEN
        RETURN '{}';
    ELSIF jsonb_typeof(ids) <> 'array' THEN
        bad := ids;
    ELSIF jsonb_array_length(ids) > 100000 THEN
        RAISE EXCEPTION '% blockers are more than the 100,000 that a job may have',
            place || jsonb_array_length(ids) USING ERRCODE = 'ST413',
            HINT = 'Let one job wait for each 100,000, and this job for those.';
    ELSE
        -- A string of digits is taken too, since some languages' numbers cannot hold every id.
        bad := (SELECT i FROM jsonb_array_elements(ids) AS i
                WHERE (i #>> '{}' ~ '^[1-9][0-9]{0,17}$') IS NOT TRUE LIMIT 1);
    END IF;

    IF bad IS NOT NULL THEN
        RAISE EXCEPTION '%after must be an array of job ids, and has %', place, left(bad::text, 64)
            USING ERRCODE = 'ST400', HINT = 'Pass something like {"after": [41, 42]}.';
    ELSIF j.debounce_key IS NOT NULL THEN
        RAISE EXCEPTION '%a job cannot have both after and debounce_key', place USING ERRCODE = 'ST400',
            HINT = 'Let the job that waits enqueue the debounced one.';
    END IF;
    RETURN CASE WHEN ids = '[]' THEN '{}' ELSE jsonb_strip_nulls(
        jsonb_build_object('after', ids, 'regardless', nullif(given -> 'regardless', 'false'))) END;
END
$$;

COMMENT ON FUNCTION stint._read_blockers IS 'The part of stint._read_options that reads after and regardless.';
-- +goose StatementEnd

-- sql/functions/bulk/_read_bulk.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_bulk(action text, filter jsonb, options jsonb) RETURNS stint.bulk_runs
LANGUAGE plpgsql STABLE
SET TimeZone = 'UTC'
AS $$
DECLARE
    takes text[] := CASE action WHEN 'reschedule' THEN '{run_at, priority}' WHEN 'rerun' THEN '{force}' ELSE '{}' END;
    run stint.bulk_runs;
BEGIN
    run.action := action;
    run.filter := stint._read_filter(filter);
    run.options := jsonb_strip_nulls(coalesce(options, '{}'));
    IF (action IN ('cancel', 'reschedule', 'rerun', 'erase')) IS NOT TRUE THEN
        RAISE EXCEPTION 'there is no bulk action "%"', left(action, 64) USING ERRCODE = 'ST400',
            HINT = 'The actions are cancel, reschedule, rerun and erase.';
    ELSIF run.filter = '{}' THEN
        RAISE EXCEPTION 'the filter is empty, and would select every job' USING ERRCODE = 'ST400',
            HINT = 'Name a queue, a state, a tenant, a correlation id, a time, or what the payload contains.';
    ELSIF jsonb_typeof(run.options) <> 'object' THEN
        PERFORM stint._refuse('options');
    ELSIF run.options - takes <> '{}' THEN
        RAISE EXCEPTION '% has no option "%"', action,
            (SELECT left(min(k), 64) FROM jsonb_object_keys(run.options - takes) AS k) USING ERRCODE = 'ST400',
            HINT = 'reschedule takes run_at and priority, and rerun takes force.';
    ELSIF jsonb_typeof(run.options -> 'force') <> 'boolean' THEN
        RAISE EXCEPTION 'force must be true or false' USING ERRCODE = 'ST400', HINT = 'Write it without quotes.';
    ELSIF NOT stint._is_time(run.options ->> 'run_at') THEN
        RAISE EXCEPTION 'run_at cannot be %', left(run.options ->> 'run_at', 64) USING ERRCODE = 'ST400',
            HINT = 'Give "now", or a time with its zone, such as "2030-01-31T09:00:00Z".';
    ELSIF run.options ->> 'priority' !~ '^-?[0-9]{1,3}([.]0+)?$' THEN
        PERFORM stint._refuse('priority');
    ELSIF action = 'reschedule' THEN
        run.options := jsonb_strip_nulls(jsonb_build_object(
            'run_at', (run.options ->> 'run_at')::timestamptz,
            'priority', trim_scale((run.options ->> 'priority')::numeric)));
        PERFORM stint._check_reschedule((run.options ->> 'run_at')::timestamptz, (run.options -> 'priority')::integer);
    END IF;
    RETURN run;
END
$$;

COMMENT ON FUNCTION stint._read_bulk IS
    'Checks a request for a bulk action, and returns its action, filter and options.';
-- +goose StatementEnd

-- sql/functions/bulk/_read_filter.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_filter(filter jsonb) RETURNS jsonb
LANGUAGE plpgsql STABLE
SET TimeZone = 'UTC'
AS $$
DECLARE
    known constant text[] := '{queue, state, tenant, correlation_id, since, until, payload, metadata}';
    states constant jsonb :=
        '["waiting", "scheduled", "ready", "running", "succeeded", "dead", "cancelled", "discarded", "expired"]';
    field record;
    want text;
BEGIN
    IF jsonb_typeof(filter) IS DISTINCT FROM 'object' THEN
        RAISE EXCEPTION 'the filter must be a JSON object' USING ERRCODE = 'ST400',
            HINT = 'Pass something like ''{"queue": "emails", "state": "scheduled"}''.';
    ELSIF jsonb_typeof(filter -> 'state') = 'string' THEN
        filter := filter || jsonb_build_object('state', jsonb_build_array(filter -> 'state'));
    END IF;

    -- A null or an empty value is refused. It most likely comes from a variable that was never set, and to
    -- ignore it would widen the filter.
    FOR field IN
        SELECT f.key, f.value, jsonb_typeof(f.value) AS type, f.value #>> '{}' AS text FROM jsonb_each(filter) AS f
    LOOP
        IF field.key <> ALL (known) THEN
            RAISE EXCEPTION 'the filter has no field "%"', left(field.key, 64) USING ERRCODE = 'ST400',
                HINT = format('The fields are %s.', array_to_string(known, ', '));
        END IF;
        want := CASE
            WHEN field.key = 'state' THEN CASE
                WHEN field.type <> 'array' OR field.value = '[]' OR NOT field.value <@ states
                THEN format('one of %s, or an array of them', translate(states::text, '[]"', '')) END
            WHEN field.key IN ('since', 'until') THEN CASE WHEN stint._is_time(field.text) IS NOT TRUE
                THEN 'a time with its zone, such as "2030-01-31T09:00:00Z"' END
            WHEN field.key IN ('payload', 'metadata') THEN CASE
                WHEN field.type NOT IN ('object', 'array') OR field.value IN ('{}', '[]')
                THEN 'JSON that it must contain, such as {"customer_id": 42}' END
            WHEN field.type NOT IN ('string', 'number') OR field.text = '' THEN 'text that is not empty' END;
        IF want IS NOT NULL THEN
            RAISE EXCEPTION 'the filter''s % cannot be %', field.key, left(field.value::text, 64)
                USING ERRCODE = 'ST400', HINT = format('Give %s, or leave the field out.', want);
        ELSIF field.key IN ('since', 'until') THEN
            filter := filter || jsonb_build_object(field.key, field.text::timestamptz);
        ELSIF field.type = 'number' THEN
            filter := filter || jsonb_build_object(field.key, field.text);
        END IF;
    END LOOP;

    IF (filter ->> 'since')::timestamptz > (filter ->> 'until')::timestamptz THEN
        RAISE EXCEPTION 'the filter''s since is after its until' USING ERRCODE = 'ST400', HINT = 'Swap them.';
    END IF;
    RETURN filter;
END
$$;

COMMENT ON FUNCTION stint._read_filter IS 'Checks a filter of jobs, and returns it as stint._matching takes it.';
-- +goose StatementEnd

-- sql/functions/forms/_read_form.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_form(of_token text, mark text) RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    marked boolean;
BEGIN
    UPDATE stint._forms AS f SET marks = f.marks || mark WHERE f.token = of_token AND mark <> ALL (f.marks || '{""}');
    marked := FOUND;
    RETURN (SELECT coalesce(f.outcome, '{}') || jsonb_build_object(
                'marked', marked, 'stopping', 'stop' = ANY (f.marks),
                'silent', f.saved_at < clock_timestamp() - interval '5 seconds')
            FROM stint._forms AS f WHERE f.token = of_token);
END
$$;

COMMENT ON FUNCTION stint._read_form IS
    'A form''s outcome, or null. It first adds a mark, if one is given, and says whether that is new. '
    'Access: operator.';
-- +goose StatementEnd

-- sql/functions/enqueue/_read_key_options.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_key_options(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    unique_key text := given ->> 'unique_key';
    keep_earliest boolean := given -> 'keep_earliest' = 'true';
    fault text := CASE
        WHEN jsonb_typeof(given -> 'unique_key') NOT IN ('string', 'number')
            OR octet_length(unique_key) NOT BETWEEN 1 AND 512 THEN 'unique_key'
        WHEN unique_key IS NOT NULL AND j.idempotency_key IS NOT NULL THEN 'unique_and_idempotent'
        WHEN unique_key IS NOT NULL AND j.debounce_key IS NOT NULL THEN 'unique_and_debounced'
        WHEN jsonb_typeof(given -> 'keep_earliest') <> 'boolean' THEN 'keep_earliest'
        WHEN keep_earliest AND j.debounce_key IS NULL THEN 'keep_earliest_alone'
    END;
BEGIN
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault, place);
    END IF;
    RETURN jsonb_strip_nulls(
        jsonb_build_object('unique_key', unique_key, 'keep_earliest', nullif(keep_earliest, false)));
END
$$;

COMMENT ON FUNCTION stint._read_key_options IS 'The part of stint._read_options for unique_key and keep_earliest.';
-- +goose StatementEnd

-- sql/functions/enqueue/_read_options.sql
-- +goose StatementBegin
-- Every option that is not a column of its own is read here, and travels with its job as one value.
CREATE OR REPLACE FUNCTION stint._read_options(j stint.jobs, given jsonb, place text) RETURNS jsonb
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
DECLARE
    known constant text[] := '{after, expires_at, expires_in, keep_earliest, regardless, unique_key}';
    options jsonb := '{}';
    expires_at timestamptz;
BEGIN
    IF jsonb_typeof(given) <> 'object' THEN
        PERFORM stint._refuse('options', place);
    ELSIF given - known <> '{}' THEN
        RAISE EXCEPTION '%unknown field "%"', place,
            (SELECT left(min(k), 64) FROM jsonb_object_keys(given - known) AS k)
            USING ERRCODE = 'ST400', HINT = format('The options are %s. %s', array_to_string(known, ', '),
                'A job of a list may also have a delay, and the arguments of stint.enqueue.');
    END IF;
    given := jsonb_strip_nulls(given);

    IF given ?& '{expires_at, expires_in}' THEN
        RAISE EXCEPTION '%expires_at and expires_in are both given', place
            USING ERRCODE = 'ST400', HINT = 'Give one of them.';
    ELSIF given ?| '{expires_at, expires_in}' THEN
        BEGIN
            expires_at := CASE
                WHEN stint._is_time(given ->> 'expires_at') THEN (given ->> 'expires_at')::timestamptz
                WHEN stint._is_duration(given ->> 'expires_in')
                THEN clock_timestamp() + (given ->> 'expires_in')::interval END;
        EXCEPTION WHEN data_exception THEN
            expires_at := NULL;
        END;
        IF (expires_at BETWEEN '0001-01-01' AND '9999-12-31') IS NOT TRUE THEN
            RAISE EXCEPTION '%the expiry cannot be "%"', place,
                left(coalesce(given ->> 'expires_at', given ->> 'expires_in'), 64) USING ERRCODE = 'ST400',
                HINT = 'Give expires_at a time with its zone, such as "2030-01-31T09:00:00Z", '
                       'or expires_in an interval, such as "5 minutes".';
        ELSIF j.run_at > greatest(expires_at, clock_timestamp()) THEN
            RAISE EXCEPTION '%the job would expire before it is due', place USING ERRCODE = 'ST400',
                HINT = 'expires_in counts from the enqueue, so add the delay to it.';
        END IF;
        options := options || jsonb_build_object('expires_at', expires_at);
    END IF;

    IF given ?| '{after, regardless}' THEN
        options := options || stint._read_blockers(j, given, place);
    END IF;
    IF given ?| '{unique_key, keep_earliest}' THEN
        options := options || stint._read_key_options(j, given, place);
    END IF;

    RETURN nullif(options, '{}');
END
$$;

COMMENT ON FUNCTION stint._read_options IS 'Checks the options given for a job, and returns them as they are stored.';
-- +goose StatementEnd

-- sql/functions/wait/_read_pending.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_pending(
    ids bigint[], regardless boolean, OUT holding bigint[], OUT cancels bigint, OUT lost bigint
)
LANGUAGE plpgsql
AS $$
DECLARE
    n integer := cardinality(ids);
BEGIN
    -- A batch's ids are consecutive, and most often all of a part have succeeded or none has ended. One range scan
    -- tells that, for a tenth of the cost of looking each up.
    IF n > 1 AND ids[n] - ids[1] + 1 = n THEN
        IF n = (SELECT count(*) FROM stint.finished_jobs AS f
                WHERE f.id BETWEEN ids[1] AND ids[n] AND f.state = 'succeeded' AND f.xmax = '0'::xid) THEN
            RETURN;
        ELSIF n = (SELECT count(*) FROM stint.jobs AS j WHERE j.id BETWEEN ids[1] AND ids[n]) THEN
            holding := ids;
            RETURN;
        END IF;
    END IF;

    WITH facts AS MATERIALIZED (
        SELECT i.id, b.queue, b.tenant, b.state, b.fleeting, CASE WHEN b.fleeting THEN b.result END AS result,
               stint._blocker_effect(b.state, regardless) AS effect
        FROM unnest(ids) AS i (id)
        LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = i.id LIMIT 1) AS b ON true
    ), copies AS (
        -- Whoever is deleting such a row may have looked for its waiters before this one's enqueue committed.
        INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
        SELECT f.id, f.queue, f.tenant, f.state, f.result FROM facts AS f WHERE f.fleeting ON CONFLICT DO NOTHING
    )
    SELECT array_agg(f.id ORDER BY f.id) FILTER (WHERE f.effect = 'holds'),
           min(f.id) FILTER (WHERE f.effect = 'cancels'), min(f.id) FILTER (WHERE f.effect = 'lost')
    INTO holding, cancels, lost FROM facts AS f;
END
$$;

COMMENT ON FUNCTION stint._read_pending IS
    'Of these blockers, ascending: those that hold their waiter, the first that cancels it, and the first lost.';
-- +goose StatementEnd

-- sql/functions/limits/_read_settings.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._read_settings(relation regclass, queue text, settings jsonb) RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    reset record;
    default_value jsonb;
BEGIN
    IF jsonb_typeof(settings) IS DISTINCT FROM 'object' THEN
        RAISE EXCEPTION 'settings must be a JSON object' USING ERRCODE = 'ST400', HINT = format(
            'Pass something like %L.', CASE WHEN queue IS NULL THEN '{"keep_audit": "365 days"}'
                                            ELSE '{"max_running": 5}' END);
    END IF;
    -- Many languages write a whole number as 5.0, which the type integer does not read.
    settings := settings || coalesce((SELECT jsonb_object_agg(s.key, trim_scale(s.value::numeric))
                                      FROM jsonb_each(settings) AS s WHERE jsonb_typeof(s.value) = 'number'), '{}');
    PERFORM stint._check_setting(queue, s.key, s.value, relation) FROM jsonb_each(settings) AS s;
    FOR reset IN
        SELECT a.attname, pg_get_expr(d.adbin, d.adrelid) AS expression
        FROM pg_attrdef AS d JOIN pg_attribute AS a ON (a.attrelid, a.attnum) = (d.adrelid, d.adnum)
        WHERE d.adrelid = relation AND settings -> a.attname::text = 'null'
    LOOP
        EXECUTE format('SELECT to_jsonb(%s)', reset.expression) INTO default_value;
        settings := settings || jsonb_build_object(reset.attname, default_value);
    END LOOP;
    RETURN settings;
END
$$;

COMMENT ON FUNCTION stint._read_settings IS
    'Checks changes to a table of settings, and returns them with each null replaced by its column''s default.';
-- +goose StatementEnd

-- sql/functions/access/_record_roles.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._record_roles() RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    renewed stint._access[];
BEGIN
    -- Deleted and inserted again, since two roles may have swapped their names.
    WITH gone AS (
        DELETE FROM stint._access AS a USING stint._grantees() AS g
        WHERE g.stale AND a.role = g.recorded_as AND a.access = g.access
        RETURNING g.access, g.role_id, a.tableoid AS table_id
    )
    SELECT array_agg((pg_get_userbyid(g.role_id)::text, g.access, g.role_id, g.table_id)::stint._access) INTO renewed
    FROM gone AS g WHERE g.role_id IS NOT NULL;
    INSERT INTO stint._access SELECT * FROM unnest(renewed) ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._record_roles IS
    'Brings stint._access up to date with renamed, dropped and restored roles. One that a restore lacks is kept.';
-- +goose StatementEnd

-- sql/functions/inspect/_record_statistics.sql
-- +goose StatementBegin
-- batch is an array of rows of stint._statistics without their period. One with no "at" is about
-- the attempts that ended age_us ago.
CREATE OR REPLACE FUNCTION stint._record_statistics(from_source bigint, batch_number bigint, age_us bigint, batch jsonb)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET TimeZone = 'UTC'
SET jit = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    INSERT INTO stint._flushes AS f (source, number, at) VALUES (from_source, batch_number, now)
    ON CONFLICT (source) DO UPDATE SET number = excluded.number, at = excluded.at WHERE f.number < excluded.number;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    INSERT INTO stint._statistics AS s (
        period, at, queue, arrived, due_again, succeeded, retried, died, leases_lost, possible_duplicates,
        discarded, largest_payload, wait, run, completion)
    SELECT p.period, p.at, r.queue, sum(r.arrived), sum(r.due_again), sum(r.succeeded), sum(r.retried), sum(r.died),
           sum(r.leases_lost), sum(r.possible_duplicates), coalesce(sum(r.discarded), 0), max(r.largest_payload),
           -- Only the one row of each queue that has no "at" has histograms.
           jsonb_agg(r.wait) FILTER (WHERE r.at IS NULL AND r.wait IS NOT NULL) -> 0,
           jsonb_agg(r.run) FILTER (WHERE r.at IS NULL AND r.run IS NOT NULL) -> 0,
           jsonb_agg(r.completion) FILTER (WHERE r.at IS NULL AND r.completion IS NOT NULL) -> 0
    FROM jsonb_populate_recordset(NULL::stint._statistics, batch) AS r,
         least(r.at, now - age_us * interval '1 microsecond') AS moment,
         LATERAL (VALUES ('minute', date_trunc('minute', moment)), ('hour', date_trunc('hour', moment)),
                         ('ever', 'epoch')) AS p (period, at)
    WHERE p.period = 'ever' OR moment > now - interval '7 days'
    GROUP BY p.period, p.at, r.queue
    -- Every worker locks the rows in one order.
    ORDER BY p.period, p.at, r.queue
    ON CONFLICT (period, at, queue) DO UPDATE
    SET arrived = s.arrived + excluded.arrived,
        due_again = s.due_again + excluded.due_again,
        succeeded = s.succeeded + excluded.succeeded,
        retried = s.retried + excluded.retried,
        died = s.died + excluded.died,
        discarded = s.discarded + excluded.discarded,
        leases_lost = s.leases_lost + excluded.leases_lost,
        possible_duplicates = s.possible_duplicates + excluded.possible_duplicates,
        largest_payload = greatest(s.largest_payload, excluded.largest_payload),
        wait = stint._add_histograms(s.wait, excluded.wait),
        run = stint._add_histograms(s.run, excluded.run),
        completion = stint._add_histograms(s.completion, excluded.completion);

    -- Other workers wait for these rows, and a count is not worth a wait for the disk.
    PERFORM set_config('synchronous_commit', 'off', true);
END
$$;

COMMENT ON FUNCTION stint._record_statistics IS
    'Adds a worker''s counts to the statistics, unless that batch was added before. Access: worker.';
-- +goose StatementEnd

-- sql/functions/flow/_record_steps.sql
-- +goose StatementBegin
-- Each step has the columns of stint._steps that it needs, and
--   began_us, ended_us  how long ago those were
--   timeout_us          the time until its deadline
--   child_ids           the jobs that it has enqueued in this transaction, with regardless
CREATE OR REPLACE FUNCTION stint._record_steps(flow_id bigint, steps jsonb) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    tick constant interval := '1 microsecond';
BEGIN
    INSERT INTO stint._steps AS l (
        job_id, seq, name, kind, state, result, started_at, finished_at, deadline, signals, awaits, child_id, children,
        undo_queue, undo_payload)
    SELECT flow_id, s.seq, s.name, s.kind, s.state, s.result, coalesce(now - s.began_us * tick, now),
           now - s.ended_us * tick, now + s.timeout_us * tick, s.signals, s.awaits, s.child_ids[1],
           cardinality(s.child_ids), s.undo_queue, s.undo_payload::jsonb
    FROM jsonb_to_recordset(steps) AS s (
        seq integer, name text, kind text, state text, result jsonb, began_us bigint, ended_us bigint,
        timeout_us bigint, signals text[], awaits integer[], child_ids bigint[], undo_queue text, undo_payload text)
    -- An outside call is recorded as begun first.
    ON CONFLICT (job_id, seq) DO UPDATE
    SET state = excluded.state, result = excluded.result, finished_at = excluded.finished_at;

    RETURN CASE WHEN steps @? '$[*].child_ids' THEN stint._adopt(flow_id, steps) ELSE true END;
END
$$;

COMMENT ON FUNCTION stint._record_steps IS 'Stores the steps of one leg. False if a child may have ended already.';
-- +goose StatementEnd

-- sql/functions/inspect/_record_unrun.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._record_unrun() RETURNS void
LANGUAGE plpgsql
SET jit = off
SET TimeZone = 'UTC'
AS $$
BEGIN
    WITH counts AS (DELETE FROM stint._expiry_counts RETURNING *)
    INSERT INTO stint._statistics AS s (
        period, at, queue, arrived, due_again, expired, cancelled, succeeded, retried, died, leases_lost,
        possible_duplicates, largest_payload)
    SELECT p.period, p.at, c.queue, sum(c.arrived), sum(c.due_again), sum(c.expired), sum(c.cancelled), 0, 0, 0, 0, 0, 0
    FROM counts AS c,
         LATERAL (VALUES ('minute', date_trunc('minute', c.at)), ('hour', date_trunc('hour', c.at)),
                         ('ever', 'epoch')) AS p (period, at)
    WHERE p.period = 'ever' OR c.at > now() - interval '7 days'
    GROUP BY p.period, p.at, c.queue
    -- In the order in which stint._record_statistics locks the rows.
    ORDER BY p.period, p.at, c.queue
    ON CONFLICT (period, at, queue) DO UPDATE
    SET arrived = s.arrived + excluded.arrived, due_again = s.due_again + excluded.due_again,
        expired = s.expired + excluded.expired, cancelled = s.cancelled + excluded.cancelled;
END
$$;

COMMENT ON FUNCTION stint._record_unrun IS
    'Adds what stint._note_unrun has noted since the last call to the statistics.';
-- +goose StatementEnd

-- sql/functions/enqueue/_refuse.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._refuse(fault text, place text DEFAULT '') RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    refusal record;
BEGIN
    SELECT * INTO STRICT refusal FROM (VALUES
        ('queue', 'ST400', 'a queue name must be 1 to 128 bytes', 'Name the type of job, such as ''charges''.'),
        ('payload', 'ST400', 'the payload is NULL', 'Pass ''{}'' for a job that needs none.'),
        ('payload_size', 'ST413', 'the payload is over 1 MiB', 'Store the data and pass a reference to it.'),
        ('result_size', 'ST413', 'the result is over 1 MiB', 'Store the data and pass a reference to it.'),
        ('idempotency_key', 'ST400', 'idempotency_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('correlation_id', 'ST400', 'correlation_id must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer id.'),
        ('ordering_key', 'ST400', 'ordering_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('tenant', 'ST400', 'tenant must be 1 to 512 bytes', 'Pass NULL for none, or a hash of a longer name.'),
        ('debounce_key', 'ST400', 'debounce_key must be 1 to 512 bytes',
         'Pass NULL for none, or a hash of a longer key.'),
        ('run_at', 'ST400', 'run_at must be in the years 1 to 9999', 'Pass NULL to run the job now.'),
        ('priority', 'ST400', 'priority must be from -100 to 100', 'Lower runs first; the default is 0.'),
        ('max_attempts', 'ST400', 'max_attempts must be at least 1', 'Pass NULL to leave it to the handler.'),
        ('metadata', 'ST400', 'metadata must be a JSON object', 'Pass something like ''{"source": "web"}''.'),
        ('metadata_size', 'ST413', 'the metadata is over 16 KiB', 'Move the data into the payload.'),
        ('options', 'ST400', 'options must be a JSON object', 'Pass NULL for none.'),
        ('both_keys', 'ST400', 'a job cannot have both idempotency_key and debounce_key',
         'Use idempotency_key to keep the first payload, or debounce_key to keep the last.'),
        ('unique_key', 'ST400', 'unique_key must be text of 1 to 512 bytes',
         'Leave it out for none, or pass a hash of a longer key.'),
        ('unique_and_idempotent', 'ST400', 'a job cannot have both unique_key and idempotency_key',
         'Use unique_key for one job at a time, or idempotency_key for one job in all.'),
        ('unique_and_debounced', 'ST400', 'a job cannot have both unique_key and debounce_key',
         'Use unique_key to keep the first payload, or debounce_key to keep the last.'),
        ('keep_earliest', 'ST400', 'keep_earliest must be true or false', 'Write it without quotes.'),
        ('keep_earliest_alone', 'ST400', 'keep_earliest needs a debounce_key',
         'Give the key of the job whose time is to be kept.'),
        ('signal_name', 'ST400', 'a signal''s name must be 1 to 128 bytes', 'Give the name that the flow awaits.'),
        ('signal_key', 'ST400', 'a signal''s key must be 1 to 512 bytes', 'Pass NULL for none.'),
        ('signals_unread', 'ST429', 'it has 1,000 signals that it has not read',
         'Check that the flow awaits a signal of this name, and that a worker serves its queue.'),
        ('lease_empty', 'ST400', 'the lease is empty',
         'Pass the header Stint-Lease or the variable STINT_LEASE. Its queue needs "guarantee: transactional".'),
        ('lease_garbled', 'ST400', 'this is no lease, or one that was cut or changed',
         'Pass the header Stint-Lease or the variable STINT_LEASE just as it came.'),
        ('lease_elsewhere', 'ST400', 'the lease is of a job in another database',
         'Connect to the database that holds the queue. Only there can an effect commit with its job.'),
        ('acknowledged_alone', 'ST400', 'stint.acknowledge ran in autocommit, apart from the job''s writes',
         'Run BEGIN, stint.acknowledge, the writes and COMMIT on one connection, and not each on a pool.'),
        ('other_tenant', 'ST409', 'it has this key for another tenant',
         'Keys are unique within a queue, whatever the tenant. Put the tenant''s name in the key.'),
        ('key_cancelling', 'ST409', 'it has this key, and is being cancelled',
         'Use a new key. If the job cannot have had an outside effect, its key is free once it has stopped.'),
        ('key_cancelled', 'ST409', 'it was cancelled or expired, and keeps this key because it may have had its effect',
         'Ask the outside service whether it did. To send it again, use a new key.')
    ) AS r (name, code, message, hint) WHERE r.name = fault;
    RAISE EXCEPTION '%', place || refusal.message USING ERRCODE = refusal.code, HINT = refusal.hint;
END
$$;

COMMENT ON FUNCTION stint._refuse IS 'Raises the error for a rule, such as one that stint._fault named.';
-- +goose StatementEnd

-- sql/functions/end/_refuse_lease.sql
-- +goose StatementBegin
-- No message quotes the lease, since errors are stored and logged.
CREATE OR REPLACE FUNCTION stint._refuse_lease(lease text, job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF coalesce(lease, '') = '' THEN
        PERFORM stint._refuse('lease_empty');
    ELSIF lease !~ '^[0-9]{1,18}_[0-9a-f]{44}$' THEN
        PERFORM stint._refuse('lease_garbled');
    ELSIF right(lease, 4) <> left(encode(sha256(left(lease, -4)::bytea), 'hex'), 4) THEN
        PERFORM stint._refuse('lease_garbled');
    ELSIF left(right(lease, 12), 8) <> left(right(stint._lease_text(0, 0), 12), 8) THEN
        PERFORM stint._refuse('lease_elsewhere', format('in database "%s": ', current_database()));
    END IF;
    PERFORM stint._lease_lost(job_id);
END
$$;

COMMENT ON FUNCTION stint._refuse_lease IS 'Raises the error for a lease that matches no running attempt.';
-- +goose StatementEnd

-- sql/functions/claim/_register.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._register(
    new_id bigint, new_name text, new_handlers jsonb, new_concurrency integer, lease_seconds double precision,
    age_us bigint
) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    now timestamptz := clock_timestamp();
BEGIN
    IF stint._lacks_two_phase() THEN
        RAISE EXCEPTION 'this database has Citus, on which an effect could commit without its job; run "stint migrate"'
            USING ERRCODE = 'ST400';
    END IF;
    PERFORM stint._note_guarantees(new_handlers);
    INSERT INTO stint._lease_key SELECT WHERE NOT EXISTS (TABLE stint._lease_key) ON CONFLICT DO NOTHING;

    INSERT INTO stint.workers (id, name, queues, handlers, concurrency, started_at, seen_at, expires_at)
    VALUES (new_id, new_name, ARRAY(SELECT k FROM jsonb_object_keys(new_handlers) AS k ORDER BY k),
            new_handlers, new_concurrency, now - age_us * interval '1 microsecond',
            now, now + make_interval(secs => lease_seconds))
    ON CONFLICT (id) DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._register IS 'Lists a worker, and gives each of its queues a row. Access: worker.';
-- +goose StatementEnd

-- sql/functions/claim/_release_claim.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._release_claim(token bigint) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    released integer;
BEGIN
    UPDATE stint.jobs AS j SET leased_until = NULL, _lease_token = NULL, worker_id = NULL WHERE j._lease_token = token;
    GET DIAGNOSTICS released = ROW_COUNT;
    IF released > 0 THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN released;
END
$$;

COMMENT ON FUNCTION stint._release_claim IS
    'Gives back, uncharged, the jobs of a claim whose answer never arrived. It reads the whole table. Access: worker.';
-- +goose StatementEnd

-- sql/functions/flow/_release_flows.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._release_flows(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
BEGIN
    -- With one snapshot for the whole transaction, locking a flow that has changed since would raise.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN '{}';
    END IF;
    ids := ARRAY(
        SELECT w.id FROM stint._waiting_jobs AS w,
        LATERAL (SELECT l AS step FROM stint._steps AS l
                 WHERE l.job_id = w.id AND l.seq = (w._extras -> 'awaits')::integer OFFSET 0) AS s
        WHERE w.id = ANY (ids) AND stint._wait_is_over(s.step));
    RETURN CASE WHEN ids = '{}' THEN ids ELSE stint._release_waiters(ids) END;
END
$$;

COMMENT ON FUNCTION stint._release_flows IS
    'Releases those of the flows whose wait is over and that nobody has locked, and returns their ids.';
-- +goose StatementEnd

-- sql/functions/end/_release_key.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._release_key(job_id bigint, queue text, key text, topic text, is_unique boolean)
RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    topic := coalesce(topic, '');
    IF is_unique THEN
        DELETE FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic AND u.job_id = job_id;
    END IF;
    -- A dead letter has its row already when it is replayed, resolved or discarded.
    INSERT INTO stint._ended_keys (job_id, queue, key, topic) VALUES (job_id, queue, key, topic) ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._release_key IS
    'Notes for stint.find a key that an ended job no longer holds, and frees it if it is a unique key.';
-- +goose StatementEnd

-- sql/functions/dead/_release_lines.sql
-- +goose StatementBegin
-- A job can die while the transaction that turns hold_on_dead off is open, and then neither sees the other. So each
-- inserts a row with an empty key in stint._turns, and a claim calls this for every such row. The call for
-- whichever committed last sees both the dead letter and the new setting.
CREATE OR REPLACE FUNCTION stint._release_lines(of_queue text) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF (SELECT q.hold_on_dead FROM stint.queues AS q WHERE q.name = of_queue) THEN
        RETURN true;
    END IF;
    WITH released AS (
        UPDATE stint.dead_letters AS d SET holds_line = false
        WHERE d.id = ANY (ARRAY(
            SELECT l.id FROM stint.dead_letters AS l WHERE l.queue = of_queue AND l.holds_line FOR UPDATE SKIP LOCKED))
        RETURNING d.ordering_key
    )
    INSERT INTO stint._turns (queue, ordering_key) SELECT of_queue, r.ordering_key FROM released AS r;
    IF FOUND AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', of_queue);
    END IF;
    RETURN NOT EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.queue = of_queue AND d.holds_line);
END
$$;

COMMENT ON FUNCTION stint._release_lines IS
    'Lets the lines go on that dead letters hold in a queue without hold_on_dead. '
    'Returns false if some are locked, and it must be called again.';
-- +goose StatementEnd

-- sql/functions/dead/_release_lines_at_commit.sql
-- +goose StatementBegin
-- Done any earlier, this would keep the dead letters locked for as long as the transaction stays
-- open, and a worker could not report a late success on one.
CREATE OR REPLACE FUNCTION stint._release_lines_at_commit() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._release_lines(NEW.name);
    INSERT INTO stint._turns (queue, ordering_key) VALUES (NEW.name, '');
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._release_lines_at_commit IS
    'Calls stint._release_lines when the transaction that turned hold_on_dead off commits.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.queues'::regclass AND tgname = 'release_lines') THEN
        CREATE CONSTRAINT TRIGGER release_lines AFTER UPDATE ON stint.queues DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (OLD.hold_on_dead AND NOT NEW.hold_on_dead) EXECUTE FUNCTION stint._release_lines_at_commit();
    END IF;
END
$$;
-- +goose StatementEnd

-- sql/functions/wait/_release_waiters.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._release_waiters(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    released bigint[] := '{}';
    woken text[] := '{}';
    ordered boolean := false;
    jobs stint.jobs[];
    j stint.jobs;
BEGIN
    FOR j IN
        DELETE FROM stint._waiting_jobs AS w WHERE w.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._waiting_jobs AS l
            -- After a bad restore two jobs may share an id. Inserting this one would then fail its blocker too.
            WHERE l.id = ANY (ids) AND (SELECT true FROM stint.jobs AS o WHERE o.id = l.id) IS NULL
              AND NOT l._extras ? 'undoing'
            FOR UPDATE SKIP LOCKED))
        RETURNING w.*
    LOOP
        -- It joins the end of its lane, where the workers' cursors find it.
        j.run_at := greatest(j.run_at, now);
        j._wakes := j.queue <> ALL (woken);
        IF j._wakes THEN
            woken := woken || j.queue;
        END IF;
        ordered := ordered OR j.ordering_key IS NOT NULL;
        jobs := jobs || j;
        released := released || j.id;
    END LOOP;

    WITH watches AS (
        DELETE FROM stint._watches AS w WHERE w.job_id = ANY (released)
    ), alarms AS (
        DELETE FROM stint._wait_notes AS n WHERE n.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._wait_notes AS l
            WHERE l.kind = 'alarm' AND l.job_id = ANY (released) FOR UPDATE SKIP LOCKED))
    )
    INSERT INTO stint.jobs SELECT * FROM unnest(jobs);
    IF ordered THEN
        PERFORM stint._join_lines(array_agg(l.queue), array_agg(l.ordering_key), array_agg(l.id))
        FROM unnest(jobs) AS l;
    END IF;
    RETURN released;
END
$$;

COMMENT ON FUNCTION stint._release_waiters IS
    'Makes ordinary jobs of those of these that are waiting and that nobody has locked, and returns their ids.';
-- +goose StatementEnd

-- sql/functions/repair/_renumber.sql
-- +goose StatementBegin
-- Of the jobs that share an id, the one at the earliest stage keeps it: live, then dead, then finished. So a live
-- job's lease, its place in line and the id that its producer got all stay valid. A dead letter keeps its outbound
-- key.
CREATE OR REPLACE FUNCTION stint._renumber(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    old_id bigint;
BEGIN
    FOREACH old_id IN ARRAY ids LOOP
        PERFORM stint._renumber_waits(old_id);
        WITH others AS (
            SELECT EXISTS (SELECT FROM stint._live_jobs AS j WHERE j.id = old_id) AS live,
                   EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.id = old_id) AS dead,
                   EXISTS (SELECT FROM stint.finished_jobs AS f WHERE f.id = old_id) AS finished
        ), dead AS (
            UPDATE stint.dead_letters AS d
            SET id = n.id, correlation_id = coalesce(nullif(d.correlation_id, old_id::text), n.id::text),
                _extras = coalesce(d._extras, '{}') || jsonb_build_object(
                    'outbound_key', stint._outbound_key(jsonb_populate_record(NULL::stint.jobs, to_jsonb(d))),
                    -- Its new id hides which jobs came after it.
                    'forced', coalesce(d._extras -> 'forced', '[]') || to_jsonb(
                        stint._replay_conflicts(d.id, d.queue, d.ordering_key, d.debounce_key, d._extras, d._tracked)))
            FROM (SELECT nextval('stint._job_ids') AS id FROM others AS s WHERE s.live AND s.dead) AS n
            WHERE d.id = old_id RETURNING d.id, d.queue, d.idempotency_key AS key
        ), finished AS (
            UPDATE stint.finished_jobs AS f SET id = nextval('stint._job_ids')
            FROM others AS s WHERE f.id = old_id AND (s.live OR s.dead) RETURNING f.id, f.queue, f.idempotency_key
        ), kept AS (
            UPDATE stint._outcomes AS o SET job_id = nextval('stint._job_ids')
            FROM others AS s WHERE o.job_id = old_id AND (s.live OR s.dead OR s.finished)
            RETURNING o.job_id, o.queue, o.key
        ), moved AS (
            TABLE dead UNION ALL TABLE finished UNION ALL TABLE kept
        ), keys AS (
            UPDATE stint._keys AS k SET job_id = m.id
            FROM moved AS m WHERE k.queue = m.queue AND k.key = m.key AND k.job_id = old_id
        ), topic_keys AS (
            UPDATE stint._topic_keys AS k SET job_id = m.id
            FROM moved AS m WHERE k.queue = m.queue AND k.key = m.key AND k.job_id = old_id
        ), ended_keys AS (
            UPDATE stint._ended_keys AS k SET job_id = m.id
            FROM (TABLE dead UNION ALL TABLE finished) AS m WHERE k.queue = m.queue AND k.job_id = old_id
        ), unsuccessful AS (
            UPDATE stint._unsuccessful AS u SET job_id = f.id FROM finished AS f WHERE u.job_id = old_id
        ), follow_ups AS (
            UPDATE stint._follow_ups AS f SET job_id = d.id FROM dead AS d WHERE f.job_id = old_id
        ), dead_keys AS (
            UPDATE stint._dead_keys AS k SET job_id = d.id FROM dead AS d WHERE k.job_id = old_id AND NOT k.overtakes
        )
        INSERT INTO stint.audit_log (action, queue, job_id, details)
        SELECT 'renumber', m.queue, m.id, jsonb_build_object('old_id', old_id) FROM moved AS m;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._renumber IS
    'Gives a new id to each ended job that shares one of these ids with another job.';
-- +goose StatementEnd

-- sql/functions/wait/_renumber_waits.sql
-- +goose StatementBegin
-- Nothing tells which of two jobs with one id a waiter meant, and it never runs on a guess.
CREATE OR REPLACE FUNCTION stint._renumber_waits(old_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    new_id bigint;
BEGIN
    -- Of two live jobs, the one that waits gives its id up, since no worker holds it.
    UPDATE stint._waiting_jobs AS w
    SET id = nextval('stint._job_ids') WHERE w.id = old_id AND EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = old_id)
    RETURNING * INTO j;
    IF FOUND THEN
        new_id := j.id;
        UPDATE stint._blockers AS e SET job_id = new_id WHERE e.job_id = old_id;
        UPDATE stint._watches AS w SET job_id = new_id WHERE w.job_id = old_id;
        UPDATE stint._wait_notes AS n SET job_id = new_id WHERE n.job_id = old_id AND n.kind <> 'ended';
        UPDATE stint._keys AS k SET job_id = new_id
        WHERE (k.queue, k.key, k.job_id) = (j.queue, j.idempotency_key, old_id);
        UPDATE stint._topic_keys AS k SET job_id = new_id
        WHERE (k.queue, k.key, k.job_id) = (j.queue, j.idempotency_key, old_id);
        PERFORM stint._on_enqueue(j);
        INSERT INTO stint.audit_log (action, queue, job_id, details)
        VALUES ('renumber', j.queue, new_id, jsonb_build_object('old_id', old_id));
    END IF;

    FOR j IN
        DELETE FROM stint._waiting_jobs AS w
        WHERE w.id IN (SELECT p.job_id FROM stint._pending_blockers AS p
                       WHERE p.blocker_id = old_id AND p.part IS NOT NULL)
          AND (SELECT count(*) FROM stint.all_jobs AS a WHERE a.id = w.id) = 1
        RETURNING w.*
    LOOP
        PERFORM stint._fail_waiter(j, old_id, lost => true);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._renumber_waits IS
    'stint._renumber for a waiting job, and for the jobs that wait for an id that two jobs had.';
-- +goose StatementEnd

-- sql/functions/flow/_reopen_child.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._reopen_child(job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH reopened AS (
        UPDATE stint._children AS c
        SET state = 'live', reason = NULL, asked = false, answered_at = CASE WHEN c.frozen THEN c.answered_at END
        WHERE c.child_id = job_id AND c.state = 'dead' RETURNING c.flow_id
    )
    -- A flow that is being undone cancels it.
    INSERT INTO stint._wait_notes (kind, job_id) SELECT 'flow', r.flow_id FROM reopened AS r;
END
$$;

COMMENT ON FUNCTION stint._reopen_child IS 'Tells its flow that a child that was a dead letter is live again.';
-- +goose StatementEnd

-- sql/functions/repair/_repair.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._repair() RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET client_min_messages = notice
SET jit = off
AS $$
DECLARE
    kinds text[];
    details text[];
    detail text;
    behind regclass;
    emptied boolean;
BEGIN
    SELECT array_agg(d.kind), array_agg(d.detail) INTO kinds, details FROM stint._damage(true) AS d;

    INSERT INTO stint._chores VALUES ('rescue', '-infinity') ON CONFLICT DO NOTHING;
    emptied := FOUND;
    -- A dump may have a role's privileges and not its row: it had no data, or the role had just been
    -- renamed. One function that only that access allows shows which the role had.
    INSERT INTO stint._access (role, access)
    SELECT pg_get_userbyid(a.grantee), m.access
    FROM (VALUES ('producer', 'stint.cancel'::regproc), ('worker', 'stint._deregister'::regproc),
                 ('operator', 'stint.discard'::regproc), ('reader', 'stint._server_facts'::regproc)) AS m (access, mark)
    JOIN pg_proc AS p ON p.oid = m.mark, aclexplode(p.proacl) AS a
    WHERE (emptied OR m.access IN (SELECT g.access FROM stint._grantees() AS g WHERE g.role_id IS NULL AND NOT g.stale))
      AND a.grantee NOT IN (0, p.proowner)
      AND a.grantee IN (SELECT (aclexplode(c.relacl)).grantee FROM pg_class AS c
                        WHERE c.oid = 'stint._migrations'::regclass)
      AND NOT EXISTS (SELECT FROM stint._grantees() AS g WHERE g.role_id = a.grantee)
    ON CONFLICT DO NOTHING;
    IF FOUND OR 'grants' = ANY (kinds) THEN
        PERFORM stint._apply_grants();
    END IF;

    PERFORM setval('stint._depth_limited', 1) FROM stint.queues AS q WHERE q.max_depth IS NOT NULL LIMIT 1;
    IF 'ids' = ANY (kinds) THEN
        FOR behind IN SELECT s.sequence FROM stint._sequences_behind() AS s LOOP
            -- This changes nothing. Its lock waits for the transactions that have drawn an id, and
            -- keeps others from drawing one, which setval could otherwise take back.
            EXECUTE format('ALTER SEQUENCE %s NO CYCLE', behind);
            PERFORM setval(behind, s.highest) FROM stint._sequences_behind() AS s WHERE s.sequence = behind;
        END LOOP;
        PERFORM stint._renumber(ARRAY(SELECT stint._reused_ids(NULL)));
        DELETE FROM stint._depths;
    END IF;

    IF 'citus' = ANY (kinds) THEN
        PERFORM stint._join_citus();
    END IF;

    FOREACH detail IN ARRAY coalesce(details, '{}') LOOP
        RAISE NOTICE 'repaired the stint schema' USING ERRCODE = 'ST200', DETAIL = detail;
    END LOOP;
    IF details IS NOT NULL THEN
        INSERT INTO stint.audit_log (action, details) VALUES ('repair_schema', jsonb_build_object('damage', details));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._repair IS 'Puts right what stint._damage finds. Every migration ends with it.';
-- +goose StatementEnd

-- sql/functions/enqueue/_replace_payload.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._replace_payload(newer stint.jobs) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    settings stint.queues;
    job record;
    bound timestamptz;
    overdue_at timestamptz;
    needs_new_job boolean;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = newer.queue;
    SELECT j.id, j.run_at, j.created_at, j.ordering_key, j.tenant, j.debounce_key, j._extras,
           coalesce((j._extras ->> 'first_run_at')::timestamptz, j.run_at) AS first_run_at
    INTO STRICT job FROM stint.jobs AS j WHERE j.queue = newer.queue AND j._open_debounce = newer._open_debounce;
    IF settings.max_debounce IS NOT NULL THEN
        bound := greatest(job.first_run_at, job.created_at + settings.max_debounce);
        overdue_at := greatest(bound, job.run_at);
    END IF;
    IF newer.options ? 'keep_earliest' THEN
        bound := least(bound, job.run_at);
        -- Workers get a second to take it as they would any job.
        overdue_at := least(overdue_at, greatest(job.run_at, job.created_at) + interval '1 second');
    END IF;

    -- The newest payload needs the key's highest id, and no other job of the key may start after it. A move can
    -- leave the open slot to a job of which that is not true.
    needs_new_job := EXISTS (
        SELECT FROM stint._rivals(newer.queue, newer._open_debounce, stint._named_tenant(job.tenant, job._extras)) AS r
        WHERE r.id > job.id OR r.id < job.id AND r._guarantee IS NULL AND r.run_at > now);

    -- bound is the latest start that max_debounce and keep_earliest allow. A steady stream of producers would keep
    -- the row locked past it, and claims skip locked rows. So a job that is overdue, and could start, is moved out of
    -- the open slot and left to the workers.
    IF overdue_at <= now AND NOT settings.paused AND NOT needs_new_job THEN
        needs_new_job :=
            EXISTS (SELECT FROM stint.workers AS w WHERE newer.queue = ANY (w.queues) AND w.expires_at > now)
            AND NOT stint._behind_rival(job.id, newer.queue, job.debounce_key, job._extras, job.tenant);
    END IF;
    IF needs_new_job THEN
        UPDATE stint.jobs AS j
        SET _open_debounce = stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id) WHERE j.id = job.id;
        RETURN NULL;
    END IF;

    newer.id := job.id;
    newer.run_at := least(coalesce(newer.run_at, now), bound);
    job._extras := coalesce(job._extras, '{}') || jsonb_build_object('first_run_at', job.first_run_at);
    -- A tenant that the job named stays. Otherwise the tenant follows the payload.
    IF newer.tenant IS NULL OR stint._named_tenant(job.tenant, job._extras) IS NOT NULL THEN
        newer.tenant := job.tenant;
    ELSE
        job._extras := (job._extras - 'inherited_tenant')
            || jsonb_strip_nulls(jsonb_build_object('inherited_tenant', newer._extras -> 'inherited_tenant'));
    END IF;
    UPDATE stint.jobs AS j
    SET payload = newer.payload, _bytes = newer._bytes, metadata = newer.metadata, options = newer.options,
        run_at = newer.run_at, _parked = false, tenant = newer.tenant, _lane = stint._lane(j.priority, newer.tenant),
        _extras = job._extras
    WHERE j.id = job.id;
    IF newer.options IS NOT NULL THEN
        PERFORM stint._on_enqueue(newer);
    END IF;
    -- Only an insert fires stint._wake, and workers are waiting for the old time.
    IF newer.run_at < job.run_at AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', newer.queue);
    END IF;
    -- A request to cancel that is still pending was meant for the old payload.
    DELETE FROM stint._cancellations AS c WHERE c.job_id = job.id;
    IF job.ordering_key IS NOT NULL THEN
        -- It may have been first in its line and no longer be due, so have the next claim look at that line.
        INSERT INTO stint._turns (queue, ordering_key) VALUES (newer.queue, job.ordering_key);
        PERFORM stint._join_lines(ARRAY[newer.queue], ARRAY[job.ordering_key], ARRAY[job.id]);
    END IF;
    RETURN job.id;
END
$$;

COMMENT ON FUNCTION stint._replace_payload IS
    'Debounces the job in an open slot, which the caller has locked, and returns its id. '
    'Or it empties the slot for a new job, and returns null.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._replay;

-- sql/functions/dead/_replay.sql
-- +goose StatementBegin
-- died_before fixes a scope in time: a job that was replayed since, and died again, is left alone.
-- scope describes the whole operation for the audit log.
CREATE OR REPLACE FUNCTION stint._replay(
    ids bigint[], new_payload jsonb, force boolean, why text, died_before timestamptz, scope jsonb,
    new_outbound_key boolean DEFAULT false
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
    key_taken bigint[];
    risks jsonb; -- by id, why a dead letter needs force
    taken jsonb;
    entry bigint;
    follow_up record;
    letter stint.dead_letters;
BEGIN
    IF octet_length(new_payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;

    -- The next job of each line must not start between the check below and the commit.
    PERFORM FROM stint.jobs AS j
    WHERE j.id = ANY (ARRAY(SELECT f.id FROM stint.dead_letters AS l,
                                 stint._line_front(l.queue, l.ordering_key, now) AS f
                            WHERE l.id = ANY (ids) AND num_nonnulls(l.ordering_key) = 1))
      AND NOT j._head AND force IS NOT TRUE
    ORDER BY j.id FOR UPDATE;

    WITH letters AS MATERIALIZED (
        SELECT l.id, stint._replay_conflicts(l.id, l.queue, l.ordering_key, l.debounce_key, l._extras, l._tracked)
                     || CASE WHEN stint._needs_force(l.reason) THEN ARRAY['in_doubt'] END AS risks
        FROM stint.dead_letters AS l
        WHERE l.id = ANY (ids) AND coalesce(l.died_at <= died_before, true) AND l.reason <> 'undone'
        ORDER BY l.id FOR UPDATE
    )
    SELECT array_agg(l.id) FILTER (WHERE force IS TRUE OR l.risks = '{}'),
           array_agg(l.id) FILTER (WHERE force IS NOT TRUE AND l.risks <> '{}'),
           coalesce(jsonb_object_agg(l.id, l.risks) FILTER (WHERE l.risks <> '{}'), '{}')
    INTO replayed, refused, risks FROM letters AS l;

    key_taken := stint._retake_unique_keys(replayed);
    IF key_taken <> '{}' THEN
        replayed := ARRAY(SELECT unnest(replayed) EXCEPT SELECT unnest(key_taken) ORDER BY 1);
    END IF;

    PERFORM stint._track_follow_up(d.id, d.queue, d.correlation_id)
    FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) AND NOT d._tracked;
    FOR follow_up IN SELECT f.job_id, f.follow_up_id FROM stint._follow_ups AS f WHERE f.job_id = ANY (replayed) LOOP
        CONTINUE WHEN stint._cancel_follow_up(follow_up.follow_up_id, format('job %s was replayed', follow_up.job_id));
        -- A worker may have claimed it just now.
        IF force IS NOT TRUE THEN
            replayed := array_remove(replayed, follow_up.job_id);
            refused := refused || follow_up.job_id;
            PERFORM stint._release_key(d.id, d.queue, d.options ->> 'unique_key', d._extras ->> 'topic', true)
            FROM stint.dead_letters AS d WHERE d.id = follow_up.job_id AND d.options ? 'unique_key';
        ELSIF (risks -> follow_up.job_id::text ? 'followed_up') IS NOT TRUE THEN
            risks := risks || jsonb_build_object(
                follow_up.job_id, coalesce(risks -> follow_up.job_id::text, '[]') || '"followed_up"');
        END IF;
    END LOOP;

    PERFORM stint._forget_dead(replayed);
    DELETE FROM stint._cancellations AS c WHERE c.job_id = ANY (replayed);
    -- These jobs draw no new id, so stint._check_depth's last count must be raised by hand.
    WITH returning_to AS MATERIALIZED (SELECT d.queue FROM stint.dead_letters AS d WHERE d.id = ANY (replayed))
    INSERT INTO stint._depths (queue, as_of_id, depth)
    SELECT b.queue, b.newest_id, b.depth + abs(b.newest_id - b.as_of_id)
    FROM (SELECT r.queue, nextval('stint._job_ids') AS newest_id, c.depth + r.jobs AS depth, c.as_of_id
          FROM (SELECT d.queue, count(*) AS jobs FROM returning_to AS d GROUP BY 1) AS r,
          LATERAL (SELECT * FROM stint._depths AS l WHERE l.queue = r.queue
                   ORDER BY l.as_of_id DESC LIMIT 1) AS c) AS b;

    FOR letter IN DELETE FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) RETURNING d.* LOOP
        taken := risks -> letter.id::text;
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('replay', letter.queue, letter.id, why,
                jsonb_strip_nulls(jsonb_build_object(
                    'reason', letter.reason, 'scope', scope, 'force', nullif(taken IS NOT NULL, false),
                    'conflicts', nullif(taken - 'in_doubt', '[]'), 'new_outbound_key', nullif(new_outbound_key, false)))
                || CASE WHEN new_payload IS NULL THEN '{}' ELSE jsonb_build_object('old_payload', letter.payload) END)
        RETURNING audit_log.id INTO entry;
        IF new_payload IS NOT NULL AND letter._follow_up AND letter.payload ->> 'job_id' ~ '^[0-9]{1,18}$' THEN
            INSERT INTO stint._quoted_errors VALUES ((letter.payload ->> 'job_id')::bigint, entry);
        END IF;
        PERFORM stint._revive(letter, now, new_payload, taken, new_outbound_key, wakes => letter.id = replayed[1]);
    END LOOP;

    RETURN QUERY
    SELECT i.id, CASE WHEN i.id IN (SELECT unnest(replayed)) THEN 'replayed'
                      WHEN i.id IN (SELECT unnest(key_taken)) THEN 'key_taken'
                      WHEN i.id IN (SELECT unnest(refused)) THEN 'needs_force' ELSE stint._not_dead(i.id) END
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._replay IS
    'stint.replay for many dead letters, answering for each in order. Access: operator.';
-- +goose StatementEnd

-- sql/functions/dead/_replay_conflicts.sql
-- +goose StatementBegin
-- The result has any of
--   followed_up  its on_dead follow-up has started, and may have undone what led up to the job
--   overtaken    a later job of its ordering key has had its effect, or is at the head of the line
--   superseded   a newer job of its debounce key has had its effect, or is live
--   untracked    it died before those were recorded, and one of them is possible
-- It takes columns and not the row, which would have to be read with its payload.
CREATE OR REPLACE FUNCTION stint._replay_conflicts(
    id bigint, queue text, ordering_key text, debounce_key text, extras jsonb, tracked boolean
) RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    -- Forcing a replay does not make a conflict go away, should the job die again.
    forced jsonb := extras -> 'forced';
    conflicts text[] := '{}';
    follow_up bigint;
    slot text COLLATE "C";
BEGIN
    SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f WHERE f.job_id = id;
    IF forced ? 'followed_up' OR FOUND AND stint._follow_up_started(follow_up) THEN
        conflicts := '{followed_up}';
    END IF;

    IF ordering_key IS NOT NULL THEN
        IF forced ? 'overtaken'
            OR EXISTS (SELECT FROM stint._dead_keys AS k
                       WHERE k.queue = queue AND k.key = 'o' || ordering_key AND k.overtakes AND k.job_id > id)
            OR EXISTS (SELECT FROM stint.jobs AS j
                       WHERE j.queue = queue AND j.ordering_key = ordering_key AND j._head AND j.id > id)
        THEN
            conflicts := conflicts || '{overtaken}';
        END IF;
    END IF;

    IF debounce_key IS NOT NULL THEN
        slot := stint._debounce_slot(debounce_key, extras ->> 'topic');
        IF forced ? 'superseded'
            OR EXISTS (SELECT FROM stint._dead_keys AS k
                       WHERE k.queue = queue AND k.key = 'd' || slot AND k.overtakes AND k.job_id > id)
            OR EXISTS (SELECT FROM stint.jobs AS j WHERE j.queue = queue AND j._open_debounce = slot)
            OR EXISTS (SELECT FROM stint.jobs AS j
                       WHERE j.queue = queue AND j._open_debounce BETWEEN slot || E'\x1fs' AND slot || E'\x1fs:'
                         AND j.id > id)
        THEN
            conflicts := conflicts || '{superseded}';
        END IF;
    END IF;

    IF forced ? 'untracked' OR NOT tracked AND EXISTS (
        SELECT FROM stint.dead_letters AS d LEFT JOIN stint.queues AS q ON q.name = d.queue
        WHERE d.id = id AND (q.on_dead IS NOT NULL AND NOT d._follow_up
                             OR NOT d.holds_line AND d.ordering_key IS NOT NULL OR d.debounce_key IS NOT NULL))
    THEN
        conflicts := conflicts || '{untracked}';
    END IF;
    RETURN conflicts;
END
$$;

COMMENT ON FUNCTION stint._replay_conflicts IS
    'What has happened since a dead letter died that makes its replay need force.';
-- +goose StatementEnd

-- sql/functions/claim/_report.sql
-- +goose StatementBegin
-- This locks no job, so it neither waits for a handler's transaction nor makes one wait. A null changes nothing.
CREATE OR REPLACE FUNCTION stint._report(of_id bigint, of_token bigint, now_done bigint, now_total bigint, log text)
RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    number integer := (SELECT j.attempts + 1 FROM stint.jobs AS j WHERE j.id = of_id AND j._lease_token = of_token);
BEGIN
    IF number IS NULL THEN
        RETURN false;
    END IF;
    IF now_done IS NOT NULL THEN
        INSERT INTO stint._progress AS p (job_id, token, done, total) VALUES (of_id, of_token, now_done, now_total)
        ON CONFLICT (job_id) DO UPDATE SET token = of_token, done = now_done, total = now_total,
                                           checkpoint = CASE WHEN p.token = of_token THEN p.checkpoint END;
    END IF;
    IF log IS NOT NULL THEN
        INSERT INTO stint.logs (job_id, _token, attempt, text) VALUES (of_id, of_token, number, log)
        ON CONFLICT (job_id, _token) DO UPDATE SET text = log;
        DELETE FROM stint.logs AS l WHERE l.job_id = of_id AND l._token = ANY (ARRAY(
            SELECT o._token FROM stint.logs AS o WHERE o.job_id = of_id ORDER BY o.started_at DESC OFFSET 20));
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true);
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._report IS
    'Stores a running job''s progress and its log so far. False if its lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/bulk/_rerun.sql
-- +goose StatementBegin
-- Each finished job is marked with the id of its rerun, so it gets only one. The ids are drawn in the order of the
-- old ones, which keeps the order of a line.
CREATE OR REPLACE FUNCTION stint._rerun(ids bigint[]) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    made record;
BEGIN
    WITH old AS (
        UPDATE stint.finished_jobs AS f
        SET _extras = coalesce(f._extras, '{}') || jsonb_build_object('rerun_as', nextval('stint._job_ids'))
        WHERE f.id = ANY (ids) AND (f._extras ?| '{erased, rerun_as}') IS NOT TRUE
        RETURNING f.*
    ), new AS (
        INSERT INTO stint.jobs AS j (
            id, run_at, created_at, _bytes, priority, _lane, _wakes, _follow_up, queue, payload, producer, max_attempts,
            correlation_id, metadata, ordering_key, tenant, options, _extras)
        SELECT (o._extras -> 'rerun_as')::bigint, now, now, octet_length(o.payload::text), o.priority,
               stint._lane(o.priority, o.tenant), row_number() OVER () = 1,
               (o.producer = 'stint' AND o.payload ? 'last_error') IS TRUE, o.queue, o.payload, o.producer,
               o.max_attempts, coalesce(o.correlation_id, o.id::text), o.metadata, o.ordering_key, o.tenant,
               nullif(o.options - '{expires_at, keep_earliest, unique_key}'::text[], '{}'),
               jsonb_build_object('rerun_of', o.id)
        FROM old AS o
        RETURNING j.id, j.queue, j.ordering_key
    )
    SELECT array_agg(n.queue) AS queues, array_agg(n.ordering_key) AS keys, array_agg(n.id) AS ids,
           max(n.id) AS last_id, count(*) INTO made FROM new AS n;
    PERFORM stint._join_lines(made.queues, made.keys, made.ids);
    PERFORM stint._check_depth(q.name, made.last_id) FROM stint.queues AS q
    WHERE q.name = ANY (made.queues) AND q.max_depth > 0;
    RETURN made.count;
END
$$;

COMMENT ON FUNCTION stint._rerun IS 'Makes a new job from each of these finished ones, and returns how many.';
-- +goose StatementEnd

-- sql/functions/control/_reschedule.sql
-- +goose StatementBegin
-- The answer for each job is one of
--   rescheduled
--   too_late       it is past its expiry; or it would be put off, and a newer job of its debounce key is to run last
--   expires_first  the new time is after its expiry
CREATE OR REPLACE FUNCTION stint._reschedule(ids bigint[], new_run_at timestamptz, new_priority integer)
RETURNS TABLE (id bigint, answer text)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := clock_timestamp();
    put_off boolean := coalesce(new_run_at > now, false);
    all_ids bigint[];
    answers text[];
    moving bigint[];
    queues text[];
    keys text[];
BEGIN
    SELECT array_agg(a.id), array_agg(a.answer), array_agg(a.id) FILTER (WHERE a.answer = 'rescheduled')
    INTO all_ids, answers, moving
    FROM (SELECT j.id, CASE
              WHEN (j.options ->> 'expires_at')::timestamptz <= now THEN 'too_late'
              WHEN (j.options ->> 'expires_at')::timestamptz < new_run_at THEN 'expires_first'
              WHEN put_off AND j.debounce_key IS NOT NULL AND (
                  SELECT bool_or(r.id > j.id) FROM stint._rivals(
                      j.queue, stint._debounce_slot(j.debounce_key, j._extras ->> 'topic'),
                      stint._named_tenant(j.tenant, j._extras)) AS r) THEN 'too_late'
              ELSE 'rescheduled' END AS answer
          FROM stint._live_jobs AS j WHERE j.id = ANY (ids) OFFSET 0) AS a;

    -- A job that waits for others runs when both its wait and its new delay are over.
    UPDATE stint._waiting_jobs AS w
    SET run_at = coalesce(new_run_at, w.run_at), priority = coalesce(new_priority, w.priority),
        _lane = stint._lane(coalesce(new_priority, w.priority), w.tenant)
    WHERE w.id = ANY (moving);

    -- A flow then passes through its function again, which frees one whose code no longer has that wait.
    INSERT INTO stint._wait_notes (kind, job_id, due_at, queue)
    SELECT 'alarm', w.id, new_run_at, '' FROM stint._waiting_jobs AS w
    WHERE w.id = ANY (moving) AND new_run_at IS NOT NULL AND w._extras ? 'awaits';

    WITH moved AS (
        UPDATE stint.jobs AS j
        SET run_at = coalesce(new_run_at, j.run_at), priority = coalesce(new_priority, j.priority),
            _lane = stint._lane(coalesce(new_priority, j.priority), j.tenant),
            -- A job that is put off leaves its line, and joins it again when it is due.
            _parked = j._parked AND NOT (put_off AND j.ordering_key IS NOT NULL),
            -- The new time becomes a debounced job's first, which max_debounce never brings forward.
            _extras = CASE WHEN new_run_at IS NULL THEN j._extras ELSE nullif(j._extras - 'first_run_at', '{}') END
        WHERE j.id = ANY (moving)
        RETURNING j.queue, j.ordering_key, j.id
    ), turns AS (
        -- It may have been first in its line, with the others parked behind it.
        INSERT INTO stint._turns (queue, ordering_key)
        SELECT DISTINCT m.queue, m.ordering_key FROM moved AS m WHERE put_off AND m.ordering_key IS NOT NULL
    )
    SELECT array_agg(m.queue), array_agg(m.ordering_key), array_agg(m.id) INTO queues, keys, moving FROM moved AS m;
    PERFORM stint._join_lines(queues, keys, moving);

    -- Workers are waiting for the old time, and their cursors may be past the new one.
    PERFORM pg_notify('stint', q) FROM (SELECT DISTINCT unnest(queues)) AS d (q)
    WHERE current_setting('stint.notify', true) IS DISTINCT FROM 'off';
    RETURN QUERY SELECT * FROM unnest(all_ids, answers);
END
$$;

COMMENT ON FUNCTION stint._reschedule IS
    'Moves jobs that the caller has locked with stint._lock_unleased, and answers for each. A null changes nothing.';
-- +goose StatementEnd

-- sql/functions/end/_rescue.sql
-- +goose StatementBegin
-- Takes back the jobs of workers that died or froze. Every worker calls it regularly, and one runs it at a time.
--
-- No lease column is indexed, so finding lost leases means reading the table. That is done at once when a worker
-- has died. Otherwise it is only a safety net, and on a large table all workers together spend a hundredth of the
-- time on it.
CREATE OR REPLACE FUNCTION stint._rescue(rescuer bigint)
RETURNS TABLE (id bigint, queue text, attempt integer, correlation_id text, worker text, answer text, reason text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET TimeZone = 'UTC'
SET jit = off
SET max_parallel_workers_per_gather = 0
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz;
    small boolean := pg_relation_size('stint.jobs') < 4 << 20;
    locks bigint[];
    spared bigint[];
    disconnected bigint[];
    dead bigint[];
    j stint.jobs;
    next_at jsonb := '{}';
BEGIN
    IF NOT pg_try_advisory_xact_lock(1937008947, 0) THEN
        RETURN;
    END IF;
    PERFORM stint._expire_due('250 milliseconds');
    now := clock_timestamp();

    -- A connected worker holds an advisory lock on its id, and stint._heartbeat holds one on the negative while it
    -- is blocked. Read them before stint.workers: a heartbeat that ends in between has set _spared_until by then.
    locks := ARRAY(SELECT k.classid::bigint << 32 | k.objid::bigint FROM pg_locks AS k
                   WHERE k.locktype = 'advisory' AND k.objsubid = 1 AND k.granted);

    SELECT coalesce(array_agg(w.id) FILTER (WHERE w.spared), '{}'),
           coalesce(array_agg(w.id) FILTER (WHERE NOT w.spared AND w.disconnected), '{}'),
           array_agg(w.id) FILTER (WHERE NOT w.spared AND (w.disconnected OR w.expired) AND w.due)
    INTO spared, disconnected, dead
    FROM (SELECT l.id, c.disconnected, l.id <> rescuer AND l.expires_at < now AS expired,
                 coalesce(l._rescue_at NOT BETWEEN now AND now + (l.expires_at - l.seen_at), true) AS due,
                 -- Its renewal waits for a lock, or has lately had to: see stint._heartbeat.
                 -l.id = ANY (locks) OR coalesce(l._spared_until > now, false) AND NOT c.disconnected
                 -- It was last seen before the server started, and gets one lease's time to come back.
                 OR l.seen_at < pg_postmaster_start_time()
                    AND now < pg_postmaster_start_time() + (l.expires_at - l.seen_at) AS spared
          FROM stint.workers AS l,
          -- One that was seen just now may have connected since the locks were read.
          LATERAL (SELECT l.id <> rescuer AND l._connected AND l.id <> ALL (locks)
                          AND l.seen_at NOT BETWEEN now AND clock_timestamp() AS disconnected) AS c) AS w;
    -- Skip the scan until it is due. A due_at over a minute away was set before the clock went back, and is
    -- ignored.
    IF dead IS NULL AND NOT small
       AND (SELECT c.due_at BETWEEN now AND now + interval '1 minute' FROM stint._chores AS c WHERE c.name = 'rescue')
    THEN
        RETURN;
    END IF;

    FOR j IN
        SELECT * FROM stint.jobs AS l
        WHERE (l.leased_until < now OR l.worker_id = ANY (dead)) AND l.worker_id <> ALL (spared)
    LOOP
        -- A disconnected worker may still be running. The fence makes it safe to take its transactional jobs at
        -- once; any other job waits for its lease to run out, and next_at notes when that is.
        IF j.leased_until >= now AND NOT (j._guarantee = 't' AND j.worker_id = ANY (disconnected)) THEN
            next_at := next_at || jsonb_build_object(
                j.worker_id, least(j.leased_until, (next_at ->> j.worker_id::text)::timestamptz));
            CONTINUE;
        END IF;
        BEGIN
            SELECT * INTO id, queue, attempt, correlation_id, worker, answer, reason
            FROM stint._rescue_job(j.id, j._lease_token, j.leased_until);
        EXCEPTION WHEN OTHERS THEN
            -- The job keeps its lease, so it does not run again, and the other jobs are still rescued.
            RAISE WARNING 'stint cannot rescue job %: %', j.id, SQLERRM USING HINT = 'Run "stint doctor".';
            id := NULL;
        END;
        IF id IS NOT NULL THEN
            RETURN NEXT;
        ELSE
            next_at := next_at || jsonb_build_object(j.worker_id, now);
        END IF;
    END LOOP;

    -- Forget each dead worker that has no leases left, and note when to come back for the others.
    WITH locked AS (
        SELECT w.id FROM stint.workers AS w WHERE w.id = ANY (dead) AND w.seen_at <= now FOR UPDATE SKIP LOCKED
    ), waiting AS (
        UPDATE stint.workers AS w SET _rescue_at = (next_at ->> w.id::text)::timestamptz
        FROM locked AS l WHERE w.id = l.id AND next_at ? w.id::text
    )
    DELETE FROM stint.workers AS w USING locked AS l WHERE w.id = l.id AND NOT next_at ? w.id::text;
    IF NOT small THEN
        UPDATE stint._chores AS c SET due_at = now + least((clock_timestamp() - now) * 100, interval '1 minute')
        WHERE c.name = 'rescue';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._rescue IS
    'Ends the leases that have run out, and those on transactional jobs whose worker''s connection has closed. '
    'Access: worker.';
-- +goose StatementEnd

-- sql/functions/end/_rescue_job.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._rescue_job(job_id bigint, token bigint, seen_until timestamptz)
RETURNS TABLE (id bigint, queue text, attempt integer, correlation_id text, worker text, answer text, reason text)
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_column
DECLARE
    j stint.jobs;
BEGIN
    -- Not if it has been acknowledged or renewed since, or is being so now.
    SELECT * INTO j FROM stint.jobs AS l
    WHERE l.id = job_id AND l._lease_token = token AND l.leased_until = seen_until FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    id := j.id;
    queue := j.queue;
    attempt := j.attempts + 1;
    correlation_id := coalesce(j.correlation_id, j.id::text);
    worker := (SELECT w.name FROM stint.workers AS w WHERE w.id = j.worker_id);
    reason := CASE WHEN j._guarantee = 'm' THEN 'outcome_unknown' WHEN j.crashes + 1 >= 5 THEN 'crashed' END;
    answer := stint._end_attempt(j, stint._excuse_restart(j, jsonb_build_object(
        'kind', 'crash', 'error', 'lease lost: the worker died, froze or was cut off from the database',
        'charge', CASE WHEN j._guarantee = 'm' THEN 'attempt' ELSE 'crash' END,
        'may_have_sent', j._guarantee <> 't', 'reason', reason)), worker);
    reason := CASE WHEN answer = 'dead' THEN reason END;
    PERFORM pg_notify('stint', '');
    RETURN NEXT;
END
$$;

COMMENT ON FUNCTION stint._rescue_job IS
    'Ends one lost lease as its guarantee says. Returns no row if the lease is not as it was seen.';
-- +goose StatementEnd

-- sql/functions/dead/_resolve.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._resolve(
    ids bigint[], new_result jsonb, why text, died_before timestamptz, scope jsonb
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
    job_id bigint;
    d stint.dead_letters;
    resolved bigint[] := '{}';
BEGIN
    IF octet_length(new_result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    -- In id order, as stint._replay locks them, so that two operators cannot deadlock.
    PERFORM FROM stint.dead_letters AS l WHERE l.id = ANY (ids) ORDER BY l.id FOR UPDATE;
    FOREACH job_id IN ARRAY ids LOOP
        id := job_id;
        DELETE FROM stint.dead_letters AS l
        WHERE l.id = job_id AND coalesce(l.died_at <= died_before, true) AND l.reason <> 'undone' RETURNING * INTO d;
        IF FOUND THEN
            -- The one attempt that was in doubt is now known to be the job's effect.
            d.possible_duplicate := d.possible_duplicate AND NOT stint._sent_once(d);
            PERFORM stint._succeed_dead(d, coalesce(new_result, d.result));
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('resolve', d.queue, d.id, why,
                    jsonb_strip_nulls(jsonb_build_object('reason', d.reason, 'scope', scope)));
            answer := 'resolved';
            resolved := resolved || d.id;
        ELSE
            answer := stint._not_dead(job_id);
        END IF;
        RETURN NEXT;
    END LOOP;
    PERFORM stint._forget_dead(resolved);
END
$$;

COMMENT ON FUNCTION stint._resolve IS
    'stint.resolve for many dead letters, within a scope as for stint._replay. Access: operator.';
-- +goose StatementEnd

-- sql/functions/flow/_resume_flow.sql
-- +goose StatementBegin
-- If this has settled a wait, the caller commits before the leg begins. So what a wait has returned once it returns
-- always, even if the leg fails. The arrays have an element for each step, in order of seq.
CREATE OR REPLACE FUNCTION stint._resume_flow(
    flow_id bigint, token bigint,
    OUT awaited integer, OUT settled boolean,
    OUT names text[], OUT kinds text[], OUT states text[], OUT results text[], OUT outcomes text[]
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
BEGIN
    SELECT coalesce((j._extras -> 'awaits')::integer, 0), EXISTS (
        SELECT FROM stint._steps AS l
        WHERE l.job_id = flow_id AND l.seq = (j._extras -> 'awaits')::integer AND l.state = 'waiting')
    INTO awaited, settled FROM stint.jobs AS j WHERE j.id = flow_id AND j._lease_token = token;
    IF settled THEN
        PERFORM FROM stint.jobs AS j WHERE j.id = flow_id AND j._lease_token = token FOR UPDATE;
    END IF;
    IF NOT FOUND THEN
        PERFORM stint._lease_lost(flow_id);
    END IF;

    IF settled THEN
        -- It need not wait for the disk, since the leg's own commit does.
        PERFORM stint._lease_durability(false),
                CASE WHEN s.kind IN ('call', 'start', 'call_many') THEN stint._take_answer(flow_id, awaited)
                     ELSE stint._settle_wait(s) END
        FROM stint._steps AS s WHERE s.job_id = flow_id AND s.seq = awaited AND s.state = 'waiting';
    END IF;

    SELECT array_agg(l.name), array_agg(l.kind), array_agg(l.state), array_agg(coalesce(l.result::text, '')),
           array_agg(coalesce(l.outcome::text, ''))
    INTO names, kinds, states, results, outcomes
    FROM (SELECT * FROM stint._steps AS r WHERE r.job_id = flow_id ORDER BY r.seq) AS l;

END
$$;

COMMENT ON FUNCTION stint._resume_flow IS
    'Settles the step that a claimed flow waited for, and returns its steps. Access: worker.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._resume_schedule;

-- sql/functions/schedules/_resume_schedule.sql
-- +goose StatementBegin
-- skipped and skipped_until are the number and the last of the pause's ticks.
CREATE OR REPLACE FUNCTION stint._resume_schedule(
    schedule text, seen_cron text, seen_zone text, next_tick timestamptz, why text DEFAULT NULL,
    skipped bigint DEFAULT NULL, skipped_until timestamptz DEFAULT NULL
) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l
    WHERE l.name = schedule AND l.cron = seen_cron AND l.zone = seen_zone FOR UPDATE;
    IF s.paused THEN
        IF s._paused_from < next_tick THEN
            PERFORM stint._note_gap(s, 'paused', s._paused_from, skipped_until, skipped);
        END IF;
        UPDATE stint.schedules AS l
        SET paused = false, next_at = CASE WHEN NOT l.removed THEN next_tick END, _paused_from = NULL,
            _planned_at = clock_timestamp()
        WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, details)
        VALUES ('resume_schedule', why, s.queue, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN s.name IS NOT NULL;
END
$$;

COMMENT ON FUNCTION stint._resume_schedule IS
    'Lets a paused schedule tick again. '
    'Returns false if it no longer has the timing that next_tick was worked out from. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/dead/_retake_unique_keys.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._retake_unique_keys(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
SET enable_seqscan = off
SET enable_sort = on
AS $$
DECLARE
    letter record;
    refused bigint[] := '{}';
BEGIN
    -- In the order of stint.enqueue_many, so that the two cannot deadlock. An expression keeps the planner from
    -- getting that order by reading every dead letter of the index on queue.
    FOR letter IN
        SELECT d.id, d.queue, (d.options ->> 'unique_key') COLLATE "C" AS key, d._extras ->> 'topic' AS topic
        FROM stint.dead_letters AS d WHERE d.id = ANY (ids) AND d.options ? 'unique_key'
        ORDER BY d.queue || '' COLLATE "C", 3, 4, 1
    LOOP
        IF stint._take_unique_key(letter.id, letter.queue, letter.key, letter.topic) <> letter.id THEN
            refused := refused || letter.id;
        END IF;
    END LOOP;
    RETURN refused;
END
$$;

COMMENT ON FUNCTION stint._retake_unique_keys IS
    'Takes the unique keys of dead letters that are about to be replayed. Returns those whose key a live job has.';
-- +goose StatementEnd

-- sql/functions/repair/_reused_ids.sql
-- +goose StatementBegin
-- An id belongs in just one of _waiting_jobs, jobs, dead_letters, finished_jobs and _outcomes. From each but the
-- last, this takes the ids no higher than a later table's highest, and looks them up in the later tables. It tries
-- only the lowest and the highest of them, up to "most" from each end, or all if that is null.
CREATE OR REPLACE FUNCTION stint._reused_ids(most integer) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    kept bigint := (SELECT max(o.job_id) FROM stint._outcomes AS o);
    finished bigint := greatest(kept, (SELECT max(f.id) FROM stint.finished_jobs AS f));
    ended bigint := greatest(finished, (SELECT max(d.id) FROM stint.dead_letters AS d));
BEGIN
    RETURN QUERY
    SELECT DISTINCT c.id
    FROM ((SELECT j.id, 1 FROM stint.jobs AS j WHERE j.id <= ended ORDER BY j.id LIMIT most)
          UNION (SELECT j.id, 1 FROM stint.jobs AS j WHERE j.id <= ended ORDER BY j.id DESC LIMIT most)
          UNION (SELECT d.id, 2 FROM stint.dead_letters AS d WHERE d.id <= finished ORDER BY d.id LIMIT most)
          UNION (SELECT d.id, 2 FROM stint.dead_letters AS d WHERE d.id <= finished ORDER BY d.id DESC LIMIT most)
          UNION (SELECT f.id, 3 FROM stint.finished_jobs AS f WHERE f.id <= kept ORDER BY f.id LIMIT most)
          UNION (SELECT f.id, 3 FROM stint.finished_jobs AS f WHERE f.id <= kept ORDER BY f.id DESC LIMIT most)
          UNION (SELECT w.id, 0 FROM stint._waiting_jobs AS w ORDER BY w.id LIMIT most)
          UNION (SELECT w.id, 0 FROM stint._waiting_jobs AS w ORDER BY w.id DESC LIMIT most)
    ) AS c (id, place)
    WHERE c.place < 1 AND (SELECT true FROM stint.jobs AS j WHERE j.id = c.id)
       OR c.place < 2 AND (SELECT true FROM stint.dead_letters AS d WHERE d.id = c.id)
       OR c.place < 3 AND (SELECT true FROM stint.finished_jobs AS f WHERE f.id = c.id)
       OR (SELECT true FROM stint._outcomes AS o WHERE o.job_id = c.id);
END
$$;

COMMENT ON FUNCTION stint._reused_ids IS 'The ids that two jobs have, since stint._job_ids was once behind.';
-- +goose StatementEnd

-- sql/functions/dead/_revive.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._revive(
    d stint.dead_letters, now timestamptz, new_payload jsonb, risks_taken jsonb, new_outbound_key boolean, wakes boolean
) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs := stint._job_of(d);
BEGIN
    j.run_at := now;
    j.payload := coalesce(new_payload, d.payload);
    j.possible_duplicate := stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason);
    j.options := nullif(d.options - 'expires_at', '{}');
    j._wakes := wakes;
    j._open_debounce := stint._debounce_slot(d.debounce_key, d._extras ->> 'topic', d.id);
    -- A transactional attempt's checkpoint tells of work that was rolled back.
    IF new_payload IS NOT NULL OR d._guarantee = 't' THEN
        j.checkpoint := NULL;
    END IF;
    IF risks_taken IS NOT NULL OR new_outbound_key THEN
        j._extras := coalesce(d._extras, '{}') || jsonb_strip_nulls(jsonb_build_object(
            'forced', (SELECT jsonb_agg(DISTINCT r)
                       FROM jsonb_array_elements(coalesce(d._extras -> 'forced', '[]') || risks_taken) AS r),
            'outbound_key', CASE WHEN new_outbound_key THEN gen_random_uuid() END));
    END IF;
    -- The replay gives up the blockers that are lost. The others still hold the job.
    IF d.reason = 'blocker_lost' AND d._guarantee IS NULL THEN
        j.options := nullif(coalesce(j.options, '{}') || jsonb_strip_nulls(jsonb_build_object('after', (
            SELECT jsonb_agg(b.blocker_id) FROM stint.blockers AS b
            WHERE b.job_id = d.id AND b.state <> 'lost'))), '{}');
    END IF;
    IF d._extras ? 'parent' THEN
        PERFORM stint._reopen_child(d.id);
    END IF;
    PERFORM stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._revive IS 'Makes a job again of a dead letter that the caller has deleted.';
-- +goose StatementEnd

-- sql/functions/schedules/_rewind_schedule.sql
-- +goose StatementBegin
-- The caller has locked the schedule, and stores the result. Ticks that were fired ahead of time stay in _fired.
CREATE OR REPLACE FUNCTION stint._rewind_schedule(s stint.schedules, now timestamptz) RETURNS stint.schedules
LANGUAGE plpgsql
SET TimeZone = 'UTC'
AS $$
BEGIN
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('rewind_schedule', s.queue,
            jsonb_build_object('schedule', s.name, 'clock_was', greatest(s._planned_at, s.last_tick)));
    IF s.last_tick > now THEN
        s._fired := s._fired + tstzmultirange(tstzrange(s.last_tick, s.last_tick, '[]'));
        s.last_tick := NULL;
    END IF;
    IF s.last_skipped > now THEN
        s.last_skipped := NULL;
    END IF;
    -- A job that is due by the wrong clock would hold up every tick until then.
    UPDATE stint.jobs AS j SET run_at = now
    WHERE j.id = (SELECT l.id FROM stint.jobs AS l
                  WHERE s.skip_if_unfinished AND l.id = s.last_job_id AND l.created_at > now AND l.leased_until IS NULL
                  FOR UPDATE SKIP LOCKED);
    RETURN s;
END
$$;

COMMENT ON FUNCTION stint._rewind_schedule IS
    'Lets a schedule tick from now on, after the database''s clock has gone back.';
-- +goose StatementEnd

-- sql/functions/enqueue/_rivals.sql
-- +goose StatementBegin
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._rivals(of_queue text, open_slot text, of_tenant text) RETURNS SETOF stint.jobs
LANGUAGE sql STABLE
AS $$
    SELECT * FROM stint.jobs AS r
    WHERE r.queue = of_queue AND r._open_debounce >= open_slot AND r._open_debounce < open_slot || E'\x1ft'
      AND (r._open_debounce = open_slot OR starts_with(r._open_debounce, open_slot || E'\x1fs'))
      AND (stint._named_tenant(r.tenant, r._extras) <> of_tenant) IS NOT TRUE
$$;

COMMENT ON FUNCTION stint._rivals IS
    'The live jobs of one debounce key, given its open stint._debounce_slot and a stint._named_tenant.';
-- +goose StatementEnd

-- sql/functions/access/_role.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._role(name text) RETURNS regrole
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    role regrole := to_regrole(quote_ident(name));
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'role "%" does not exist', name
            USING ERRCODE = 'ST404', HINT = 'Check its spelling, or make it with CREATE ROLE.';
    END IF;
    RETURN role;
END
$$;

COMMENT ON FUNCTION stint._role IS 'The role with exactly this name.';
-- +goose StatementEnd

-- sql/functions/tenants/_rooms.sql
-- +goose StatementBegin
-- Most tenants have no rule of their own, and cost a probe of one or two small indexes.
CREATE OR REPLACE FUNCTION stint._rooms(queue text, tenants text[], rules jsonb, now timestamptz) RETURNS jsonb
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT coalesce(jsonb_object_agg(r.tenant, r.rule), '{}') FROM (
            SELECT s.tenant, CASE
                WHEN bool_or(s.paused) THEN '{"room": 0, "wait": 1}'
                WHEN count(s.paused) > 0 OR rules ? 'rate' THEN stint._tenant_room(queue, s.tenant, rules, now)
                ELSE jsonb_build_object('wait', 0.1, 'room', greatest(
                    (rules -> 'max_running')::integer - coalesce((rules -> 'running' -> s.tenant)::integer, 0), 0))
                END AS rule
            FROM (SELECT t.name AS tenant, t.paused FROM stint.tenants AS t
                  WHERE t.queue = queue AND t.name = ANY (tenants)
                  UNION ALL
                  SELECT f.tenant, false FROM stint._failures AS f
                  WHERE rules ? 'break_after' AND f.queue = queue AND f.tenant = ANY (tenants)
                  UNION ALL
                  SELECT unnest(tenants), NULL WHERE rules ?| '{rate, max_running}') AS s
            GROUP BY s.tenant) AS r);
END
$$;

COMMENT ON FUNCTION stint._rooms IS
    'For those of the tenants that have a rule, what stint._tenant_room says, by name. An empty name is for no tenant.';
-- +goose StatementEnd

-- sql/functions/tenants/_round_by_rules.sql
-- +goose StatementBegin
-- The round of stint._pick_fairly for a queue whose tenants have rules. A tenant with no room costs one step of the
-- index, whatever its backlog, and none of its jobs is locked. tids are the jobs to lease, one for each tenant. served
-- also counts the trials that were over the bound, of which the longest overdue are kept.
CREATE OR REPLACE FUNCTION stint._round_by_rules(
    queue text, priority smallint, after text, from_run_at timestamptz, now timestamptz, want integer,
    take_suspect boolean, worker_version integer, rules jsonb,
    OUT tids tid[], OUT served integer, OUT last_tenant text, OUT rooms jsonb, OUT wait double precision
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    met integer := 0;
    step integer;
    heads tid[];
    tenants text[];
    more_rooms jsonb;
    found_here record;
BEGIN
    SELECT '{}', 0, after, '{}' INTO tids, served, last_tenant, rooms;
    LOOP
        -- It reads further ahead the more tenants it has had to pass over.
        step := want - served + (met - served);
        WITH RECURSIVE round AS (
            SELECT last_tenant COLLATE "C" AS tenant, NULL::tid AS tid
            UNION ALL
            SELECT h.* FROM round AS r, LATERAL (
                SELECT j.tenant, j.ctid FROM stint.jobs AS j
                WHERE j.queue = queue AND j.priority = priority AND j.tenant > r.tenant
                  AND j.run_at BETWEEN from_run_at AND now AND NOT j._parked AND j._lease_token IS NULL
                ORDER BY j.tenant, j.run_at, j.id LIMIT 1) AS h
        )
        SELECT array_agg(r.tenant), array_agg(r.tid) INTO tenants, heads
        FROM (SELECT * FROM round AS r WHERE r.tid IS NOT NULL LIMIT step) AS r;
        EXIT WHEN heads IS NULL;
        more_rooms := stint._rooms(queue, tenants, rules, now);
        rooms := rooms || more_rooms;

        SELECT array_agg(l.tid) AS tids, count(*) AS jobs, max(l.tenant COLLATE "C") AS last INTO found_here FROM (
            SELECT h.tenant, h.tid FROM (
                -- If the first job is locked, or not for this worker, a later one stands in.
                SELECT h.tenant, coalesce(
                    (SELECT j.ctid FROM stint.jobs AS j
                     WHERE j.ctid = h.tid AND (j.run_at <= now AND NOT j._parked AND j._lease_token IS NULL) IS TRUE
                       AND stint._claimable(j, take_suspect, worker_version)
                     FOR UPDATE SKIP LOCKED),
                    (SELECT j.ctid FROM stint.jobs AS j
                     WHERE j.queue = queue AND j.priority = priority AND j.tenant = h.tenant
                       AND j.run_at BETWEEN from_run_at AND now AND NOT j._parked AND j._lease_token IS NULL
                       AND stint._claimable(j, take_suspect, worker_version)
                     ORDER BY j.run_at, j.id LIMIT 1 FOR UPDATE SKIP LOCKED)) AS tid
                FROM unnest(tenants, heads) AS h (tenant, tid)
                WHERE (more_rooms -> h.tenant -> 'room' = '0') IS NOT TRUE OFFSET 0) AS h
            WHERE h.tid IS NOT NULL LIMIT want - served) AS l;
        tids := tids || found_here.tids;
        served := served + found_here.jobs;
        met := met + cardinality(heads);
        last_tenant := CASE WHEN served = want THEN found_here.last ELSE tenants[cardinality(tenants)] END;
        EXIT WHEN served = want OR cardinality(heads) < step;
    END LOOP;

    IF rules ? 'trials' AND rooms @? '$.* ? (@.room == 1).try_at' THEN
        tids := ARRAY(
            SELECT t.ctid FROM (
                SELECT j.ctid, r.try_at, row_number() OVER (ORDER BY r.try_at) AS n FROM stint.jobs AS j,
                LATERAL (SELECT (rooms -> j.tenant ->> 'try_at')::timestamptz) AS r (try_at)
                WHERE j.ctid = ANY (tids)) AS t
            WHERE t.try_at IS NULL OR t.n <= (rules -> 'trials')::integer);
    END IF;
    IF served < want THEN
        -- The more tenants there are to pass over, the less often an idle worker does it.
        SELECT least(greatest(least(min(w::double precision), greatest(0.1, (met - served) / 2000.0)),
                              (met - served) / 10000.0), 1)
        INTO wait FROM jsonb_path_query(rooms, '$.*.wait') AS w HAVING count(*) > 0;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._round_by_rules IS 'Locks the first due job of each next tenant that has room for one.';
-- +goose StatementEnd

-- sql/functions/schedules/_run_schedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._run_schedule(schedule text, why text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s stint.schedules;
    job bigint;
BEGIN
    SELECT * INTO s FROM stint.schedules AS l WHERE l.name = schedule FOR UPDATE;
    IF FOUND THEN
        job := stint._tick_job(s, clock_timestamp());
        UPDATE stint.schedules AS l SET last_job_id = job, _last_state = NULL WHERE l.name = schedule;
        INSERT INTO stint.audit_log (action, note, queue, job_id, details)
        VALUES ('run_schedule', why, s.queue, job, jsonb_build_object('schedule', schedule));
    END IF;
    RETURN job;
END
$$;

COMMENT ON FUNCTION stint._run_schedule IS
    'Enqueues a schedule''s job now, beside its ticks, and returns its id; null if there is no such schedule. '
    'Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/flow/_save_flow.sql
-- +goose StatementBegin
-- How a flow runs:
--   1. A worker claims it like any job. If it has steps on record, stint._resume_flow settles the one that it waited
--      for, and returns them all.
--   2. Its function runs from the top. A leg's transaction ends with this function, or with stint._end_flow.
--   3. A flow that waits is a row of stint._waiting_jobs. An alarm releases it at its deadline, and stint._check_flow
--      does so when a child has answered or a signal has come. One that is released too soon only waits again.
--   4. If it ends without succeeding, stint._begin_undo keeps it there until stint._advance_undo has finished.
--
-- Its _extras has
--   flow     true from its first commit, and false once it has been undone
--   awaits   the seq of the step that it waits for
--   undoing  how it ends after its undo: {state} or {reason}, with worker and below, the last step that was looked at
--
-- With no awaits, the flow keeps its lease. again says that the same wait has just failed to be settled.
CREATE OR REPLACE FUNCTION stint._save_flow(flow_id bigint, token bigint, steps jsonb, awaits integer, again boolean)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    j stint.jobs;
    all_live boolean;
BEGIN
    IF awaits IS NULL THEN
        UPDATE stint.jobs AS l
        SET attempts = 0, crashes = 0, _extras = coalesce(l._extras, '{}') - 'awaits' || '{"flow": true}'
        WHERE l.id = flow_id AND l._lease_token = token RETURNING l.* INTO j;
    ELSE
        DELETE FROM stint.jobs AS l WHERE l.id = flow_id AND l._lease_token = token RETURNING l.* INTO j;
    END IF;
    IF NOT FOUND THEN
        PERFORM stint._lease_lost(flow_id);
    END IF;
    -- A newer payload must not replace a flow that has begun.
    IF j.debounce_key IS NOT NULL THEN
        PERFORM stint._release_key(j.id, j.queue, j.debounce_key, j._extras ->> 'topic', is_unique => false);
        UPDATE stint.jobs AS l SET debounce_key = NULL, _open_debounce = NULL WHERE l.id = flow_id;
        j.debounce_key := NULL;
        j._open_debounce := NULL;
    END IF;

    IF awaits IS NULL THEN
        PERFORM stint._record_steps(flow_id, steps);
    ELSE
        j.attempts := 0;
        j.crashes := 0;
        j._extras := coalesce(j._extras, '{}') || jsonb_build_object('flow', true, 'awaits', awaits);
        PERFORM stint._suspend(j);
        all_live := stint._record_steps(flow_id, steps);
        -- Children that this leg has started cannot end before it commits.
        IF NOT (all_live AND steps @> format('[{"seq": %1$s, "awaits": [%1$s]}]', awaits)::jsonb) THEN
            PERFORM stint._arm_wait(flow_id, awaits, again);
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._save_flow IS
    'Records a leg''s steps in its transaction, and has the flow wait. Raises if its lease was lost. Access: worker.';
-- +goose StatementEnd

-- sql/functions/forms/_save_form.sql
-- +goose StatementBegin
-- An action that has been silent for five seconds is shown as stopped, so it is told to stop.
CREATE OR REPLACE FUNCTION stint._save_form(of_token text, new_outcome jsonb) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    go_on boolean;
BEGIN
    IF new_outcome IS NULL THEN
        DELETE FROM stint._forms AS f WHERE f.token = of_token;
        RETURN false;
    END IF;
    UPDATE stint._forms AS f
    SET outcome = new_outcome, saved_at = clock_timestamp(),
        marks = CASE WHEN f.outcome IS NOT NULL AND f.saved_at < clock_timestamp() - interval '5 seconds'
                     THEN f.marks || '{stop}' ELSE f.marks END
    WHERE f.token = of_token RETURNING 'stop' <> ALL (f.marks) INTO go_on;
    RETURN go_on IS TRUE;
END
$$;

COMMENT ON FUNCTION stint._save_form IS
    'Records what a form has done so far, and says whether to go on. Null forgets one that changed nothing. '
    'Access: operator.';
-- +goose StatementEnd

-- sql/functions/bulk/_scope.sql
-- +goose StatementBegin
-- A rerun repeats a job's effect. That is known to be the job's own business only if the effect is in this database.
CREATE OR REPLACE FUNCTION stint._scope(run stint.bulk_runs)
RETURNS TABLE (id bigint, queue text, state text, left_out text)
LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
DECLARE
    action text := run.action;
    filter jsonb := run.filter;
    force boolean := run.options @> '{"force": true}';
    transactional jsonb := (SELECT jsonb_object_agg(q.name, true) FROM stint.queues AS q
                            WHERE q.guarantee = 'transactional');
BEGIN
    RETURN QUERY
    SELECT j.id, j.queue::text, j.state, CASE
        WHEN action = 'erase' THEN NULL
        WHEN action <> 'rerun' THEN CASE
            WHEN NOT stint._is_live(j.state) THEN 'ended'
            -- Cancelling a tenant's flows must not cancel their refunds.
            WHEN action = 'cancel' AND j.producer = 'stint' AND NOT filter ? 'queue'
                 AND EXISTS (SELECT FROM stint._children AS c WHERE c.child_id = j.id AND c.n = 0) THEN 'undoes'
            WHEN action = 'reschedule' AND j.state = 'running' THEN 'running' END
        WHEN stint._is_live(j.state) OR j.state = 'dead' THEN 'not_finished'
        ELSE (SELECT CASE
                  WHEN stint._was_erased(f) THEN 'erased'
                  WHEN f._extras ? 'rerun_as' THEN 'rerun_before'
                  WHEN NOT force AND ((transactional ? f.queue) IS NOT TRUE OR f._extras ? 'parent'
                                      OR EXISTS (SELECT FROM stint._steps AS s WHERE s.job_id = f.id))
                  THEN 'needs_force' END
              FROM stint.finished_jobs AS f WHERE f.id = j.id) END
    FROM stint._matching(filter) AS j;
END
$$;

COMMENT ON FUNCTION stint._scope IS
    'The jobs that a bulk run''s filter selects, each with why it is left out, if it is.';
-- +goose StatementEnd

-- sql/functions/inspect/_search_jobs.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._search_jobs(
    term text, term_id bigint, of_queue text, of_state text, before_id bigint, most integer
) RETURNS TABLE (id bigint, at timestamptz)
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
    SELECT m.id, NULL::timestamptz
    FROM (SELECT DISTINCT u.id FROM (
              SELECT j.id, j.queue FROM stint.all_jobs AS j WHERE j.id = term_id
              UNION SELECT o.job_id, o.queue FROM stint._outcomes AS o WHERE o.job_id = term_id
              UNION SELECT k.id, k.queue FROM stint._jobs_with_key(stint._queue_names(), term) AS k
              UNION SELECT j.id, j.queue FROM stint._live_jobs AS j WHERE j.correlation_id = term
              UNION SELECT d.id, d.queue FROM stint.dead_letters AS d WHERE d.correlation_id = term
              UNION SELECT f.id, f.queue FROM stint.finished_jobs AS f WHERE f.correlation_id = term) AS u
          WHERE (before_id IS NULL OR u.id < before_id) AND of_queue IN ('', u.queue)
          ORDER BY u.id DESC OFFSET 0) AS m
    WHERE of_state = '' OR stint._state(m.id) = of_state
    ORDER BY m.id DESC LIMIT most;
END
$$;

COMMENT ON FUNCTION stint._search_jobs IS 'The jobs with an id, a key or a correlation id, highest id first.';
-- +goose StatementEnd

-- sql/functions/dead/_sent_once.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._sent_once(d stint.dead_letters) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN d._guarantee <> 'l' AND (d._extras -> 'forced' ? 'in_doubt') IS NOT TRUE
        -- Schema version 2 recorded a forced replay only here. stint._prune_audit spares such an entry.
        AND NOT EXISTS (
            SELECT FROM stint.audit_log AS a
            WHERE d._extras ? 'outbound_by_key' AND a.job_id = d.id AND a.action = 'replay' AND a.details ? 'force'
              AND a.details ->> 'reason' IN ('outcome_unknown', 'unrecorded'));
END
$$;

COMMENT ON FUNCTION stint._sent_once IS 'Whether no attempt but a dead letter''s last can have had an effect.';
-- +goose StatementEnd

-- sql/functions/repair/_sequences_behind.sql
-- +goose StatementBegin
-- A sequence is read after the snapshot was taken, so a sound one is past every id that can be seen.
CREATE OR REPLACE FUNCTION stint._sequences_behind() RETURNS TABLE (sequence regclass, next_id bigint, highest bigint)
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS $$
DECLARE
    search text;
BEGIN
    FOR sequence, search IN
        SELECT u.sequence, string_agg(format('(SELECT max(%1$I) FROM %2$s WHERE %1$I >= $1)', u.name, u.relation), ', ')
        FROM (SELECT 'stint._job_ids'::regclass, j.relation::regclass, j.name
              FROM (VALUES ('stint.jobs', 'id'), ('stint.dead_letters', 'id'), ('stint.finished_jobs', 'id'),
                           ('stint._outcomes', 'job_id'), ('stint.audit_log', 'job_id'), ('stint._depths', 'as_of_id'),
                           ('stint._waiting_jobs', 'id'), ('stint._blockers', 'job_id'),
                           ('stint._blockers', 'blocker_id')
                   ) AS j (relation, name)
              UNION ALL
              SELECT d.objid, a.attrelid, a.attname::text
              FROM pg_depend AS member
              JOIN pg_depend AS d ON d.classid = 'pg_class'::regclass AND d.objid = member.objid AND d.deptype = 'i'
              JOIN pg_attribute AS a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid AND a.attidentity <> ''
              WHERE member.refclassid = 'pg_namespace'::regclass AND member.refobjid = 'stint'::regnamespace
        ) AS u (sequence, relation, name)
        GROUP BY u.sequence ORDER BY u.sequence::text
    LOOP
        EXECUTE format('SELECT last_value + is_called::integer FROM %s', sequence) INTO next_id;
        EXECUTE format('SELECT greatest(%s)', search) INTO highest USING next_id;
        IF highest IS NOT NULL THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._sequences_behind IS 'The sequences that would hand out an id which is already in use.';
-- +goose StatementEnd

-- sql/functions/inspect/_server_facts.sql
-- +goose StatementBegin
-- It runs as its caller, who may be allowed to see more of other sessions than the schema's owner.
-- Every role sees how many transaction ids a session holds back, but not always since when.
CREATE OR REPLACE FUNCTION stint._server_facts() RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    nodes jsonb;
BEGIN
    -- Citus has this function.
    IF has_function_privilege(to_regproc('run_command_on_workers'), 'EXECUTE') THEN
        SELECT jsonb_agg(jsonb_build_object(
            'address', n.nodename || ':' || n.nodeport, 'error', CASE WHEN NOT n.success THEN n.result END,
            'prepared', CASE WHEN n.success THEN nullif(n.result, '')::jsonb END))
        INTO nodes FROM run_command_on_workers($command$
            SELECT jsonb_build_object('name', gid, 'seconds', date_part('epoch', now() - prepared),
                                      'count', count(*) OVER ())
            FROM pg_prepared_xacts WHERE database = current_database() ORDER BY prepared LIMIT 1$command$) AS n;
    END IF;

    RETURN jsonb_build_object(
        'nodes', nodes,
        'settings', ARRAY(
            SELECT jsonb_build_object('name', s.name, 'value', s.setting) FROM pg_settings AS s
            WHERE s.name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'default_transaction_isolation',
                             'autovacuum')
            UNION ALL
            SELECT jsonb_build_object(
                'name', split_part(c, '=', 1), 'value', lower(split_part(c, '=', 2)), 'role', r.rolname)
            FROM pg_db_role_setting AS s JOIN pg_roles AS r ON r.oid = s.setrole, unnest(s.setconfig) AS c
            WHERE s.setdatabase IN (0, (SELECT d.oid FROM pg_database AS d WHERE d.datname = current_database()))
              AND split_part(c, '=', 1) IN ('synchronous_commit', 'default_transaction_isolation')
              AND r.rolname <> session_user AND has_function_privilege(r.oid, 'stint.enqueue'::regproc, 'EXECUTE')),
        'unlogged', ARRAY(
            SELECT c.oid::regclass::text FROM pg_class AS c
            WHERE c.relnamespace = 'stint'::regnamespace AND c.relkind = 'r' AND c.relpersistence = 'u' ORDER BY 1),
        'notifications', jsonb_build_object(
            'usage', pg_notification_queue_usage(),
            'max_pages', coalesce(current_setting('max_notify_queue_pages', true)::integer, 1 << 20),
            -- A worker's listener holds a shared advisory lock on its id, which every role can see.
            -- Only some can see that a session is stuck in sending to its client.
            'stuck', ARRAY(
                SELECT jsonb_build_object(
                    'pid', a.pid, 'role', a.usename, 'application', a.application_name, 'worker', w.name)
                FROM pg_stat_activity AS a
                LEFT JOIN pg_locks AS k ON k.pid = a.pid AND a.datname = current_database()
                      AND k.locktype = 'advisory' AND k.objsubid = 1 AND k.mode = 'ShareLock'
                LEFT JOIN stint.workers AS w ON w.id = k.classid::bigint << 32 | k.objid::bigint
                WHERE a.state = 'idle' AND a.wait_event = 'ClientWrite'
                   OR a.state IS NULL AND k.pid IS NOT NULL AND (w.expires_at > statement_timestamp()) IS NOT TRUE
                ORDER BY a.pid)),
        -- stint.acknowledge puts its transaction's time in the key of a lock.
        'acknowledgers', ARRAY(
            SELECT jsonb_build_object(
                'name', k.pid::text, 'role', a.usename, 'application', a.application_name,
                'seconds', date_part('epoch', statement_timestamp())::bigint % 2147483648 - k.objid::bigint)
            FROM pg_locks AS k JOIN pg_stat_activity AS a ON a.pid = k.pid AND a.datname = current_database()
            WHERE k.locktype = 'advisory' AND k.classid = 1937008962 AND k.objsubid = 2 ORDER BY k.objid),
        'holders', ARRAY(
            SELECT to_jsonb(h) FROM (
                SELECT 'session', a.pid::text, a.usename, a.application_name,
                       date_part('epoch', statement_timestamp() - a.xact_start),
                       greatest(age(a.backend_xmin), age(a.backend_xid)), age(a.backend_xid)
                FROM pg_stat_activity AS a
                WHERE (a.backend_xmin IS NOT NULL OR a.backend_xid IS NOT NULL)
                  AND a.usesysid IS NOT NULL AND a.pid <> pg_backend_pid()
                  AND coalesce(a.datname = current_database(), true)
                  AND a.pid NOT IN (SELECT v.pid FROM pg_stat_progress_vacuum AS v)
                UNION ALL
                SELECT 'prepared transaction', p.gid, p.owner, NULL,
                       date_part('epoch', statement_timestamp() - p.prepared), age(p.transaction), age(p.transaction)
                FROM pg_prepared_xacts AS p WHERE p.database = current_database()
                UNION ALL
                SELECT 'replication slot', s.slot_name, NULL, NULL, NULL, age(s.xmin), NULL
                FROM pg_replication_slots AS s WHERE s.xmin IS NOT NULL
            ) AS h (kind, name, role, application, seconds, transactions, own_age)
            -- A transaction that has written makes every later snapshot seem as old as itself.
            ORDER BY h.transactions DESC, h.own_age DESC NULLS LAST, h.seconds DESC NULLS LAST));
END
$$;

COMMENT ON FUNCTION stint._server_facts IS
    'The settings that stint''s guarantees rest on, and whatever holds back vacuum or notifications. Access: reader.';
-- +goose StatementEnd

-- sql/functions/schedules/_set_schedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._set_schedule(definition jsonb, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_undeclared(definition ->> 'name');
    RETURN stint._put_schedule(definition, NULL, why);
END
$$;

COMMENT ON FUNCTION stint._set_schedule IS
    'Makes or changes a schedule that no running process declares. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/end/_settle.sql
-- +goose StatementBegin
-- How a worker reports attempts that it did not acknowledge: failures, snoozes, and jobs given back unstarted. Each
-- verdict is as for stint._end_attempt, with the job's id and the lease's token. The answer is that function's, or
--   busy       another transaction has locked the row, perhaps this attempt's own COMMIT: ask again
--   succeeded  this attempt's acknowledgement committed after all
--   lost       the lease is gone
CREATE OR REPLACE FUNCTION stint._settle(verdicts jsonb, by_worker text) RETURNS text[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    answers text[] := '{}';
    answer text;
    verdict jsonb;
    job_id bigint;
    token bigint;
    j stint.jobs;
    released boolean := false;
BEGIN
    FOR verdict IN SELECT jsonb_array_elements(verdicts) LOOP
        job_id := verdict -> 'id';
        token := verdict -> 'token';
        SELECT * INTO j FROM stint.jobs AS l WHERE l.id = job_id AND l._lease_token = token FOR UPDATE SKIP LOCKED;
        IF FOUND THEN
            IF verdict ->> 'charge' = 'crash' THEN
                verdict := stint._excuse_restart(j, verdict);
            END IF;
            answer := stint._end_attempt(j, verdict, by_worker);
            released := released OR answer = 'waiting' AND NOT verdict ? 'delay_us';
        ELSE
            answer := coalesce(
                (SELECT 'busy' FROM stint.jobs AS l WHERE l.id = job_id AND l._lease_token = token),
                (SELECT 'succeeded' FROM stint.finished_jobs AS f
                 WHERE f.id = job_id AND f._lease_token = token AND f.started_at IS NOT NULL),
                'lost');
            IF answer = 'lost' AND verdict ->> 'reason' = 'unrecorded' THEN
                answer := stint._unrecorded_late(job_id, verdict);
            END IF;
        END IF;
        answers := answers || answer;
    END LOOP;
    IF released THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN answers;
END
$$;

COMMENT ON FUNCTION stint._settle IS
    'Records how attempts that were not acknowledged ended, and answers for each in order. Access: worker.';
-- +goose StatementEnd

-- sql/functions/flow/_settle_wait.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._settle_wait(s stint._steps) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    -- Decided before the signals are read, so that none that was sent in time can commit unseen.
    timed_out boolean := s.deadline <= clock_timestamp() AND (s.signals IS NULL OR stint._no_open_signal(s.job_id));
    winner record;
BEGIN
    SELECT * INTO winner FROM (
        SELECT g.sent_at AS at, g.name COLLATE "default", g.payload, g.id AS signal_id, NULL::integer AS step
        FROM unnest(s.signals) AS n (name),
        LATERAL (SELECT * FROM stint._signals AS l WHERE l.job_id = s.job_id AND l.name = n.name AND l.read_by IS NULL
                   AND l.sent_at <= coalesce(s.deadline, 'infinity') ORDER BY l.id LIMIT 1) AS g
        UNION ALL
        SELECT c.answered_at, p.name, NULL, NULL, p.seq
        FROM stint._steps AS p JOIN stint._children AS c ON c.child_id = p.child_id
        WHERE p.job_id = s.job_id AND p.seq = ANY (s.awaits) AND c.answered_at <= coalesce(s.deadline, 'infinity')
    ) AS candidates ORDER BY 1, 5 LIMIT 1;

    IF winner.signal_id IS NOT NULL THEN
        UPDATE stint._signals AS g SET read_by = s.seq, payload = NULL
        WHERE g.job_id = s.job_id AND g.id = winner.signal_id;
    ELSIF winner.step IS NOT NULL THEN
        IF NOT stint._take_answer(s.job_id, winner.step) THEN
            RETURN false;
        END IF;
    ELSIF timed_out IS NOT TRUE THEN
        RETURN false;
    END IF;
    UPDATE stint._steps AS l
    SET state = CASE WHEN winner.name IS NULL AND s.kind <> 'sleep' THEN 'timed_out' ELSE 'done' END,
        result = winner.payload, finished_at = clock_timestamp(),
        outcome = CASE WHEN s.kind = 'first' AND winner.name IS NOT NULL
                       THEN jsonb_build_object('winner', winner.name, 'child', winner.step IS NOT NULL) END
    WHERE l.job_id = s.job_id AND l.seq = s.seq;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._settle_wait IS 'Records what ended a sleep, an await or a first. False if nothing has.';
-- +goose StatementEnd

-- sql/functions/limits/_shared_limits.sql
-- +goose StatementBegin
-- Each is one probe of an index, however many queues the group has.
CREATE OR REPLACE FUNCTION stint._shared_limits(settings stint.queues) RETURNS stint.queues
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_sort = off
AS $$
BEGIN
    SELECT (SELECT q.max_running FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.max_running_per_tenant FROM stint.queues AS q
            WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.rate FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1),
           (SELECT q.burst FROM stint.queues AS q WHERE q.limit_group = settings.limit_group ORDER BY 1 LIMIT 1)
    INTO settings.max_running, settings.max_running_per_tenant, settings.rate, settings.burst;
    RETURN settings;
END
$$;

COMMENT ON FUNCTION stint._shared_limits IS
    'The settings of a queue in a limit group, with the group''s lowest limits.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._sift;

-- sql/functions/claim/_sift.sql
-- +goose StatementBegin
-- Step 3 of stint._claim, for jobs that need a closer look or that exceed the byte budget. It returns
--   kept, bytes  the jobs to lease, and their size
--   crashed      a picked job has crashed before, and needs a reserved slot
--   suspect      a kept job has crashed twice or more
--   left_behind  a job stays due and unleased, so the cursor must not move past it
--   parked       the jobs that now wait in line
--   last_tenant  where the round resumes, if the bytes ran out before every tenant had a job
--
-- Rows are addressed by ctid. One that is deleted or updated here no longer matches tids in later statements.
CREATE OR REPLACE FUNCTION stint._sift(
    queue text, tids tid[], now timestamptz, slots integer, take_suspect boolean, byte_budget integer,
    OUT kept tid[], OUT bytes bigint, OUT crashed boolean, OUT suspect boolean, OUT left_behind boolean,
    OUT parked tid[], OUT last_tenant text
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    late bigint[] := ARRAY(
        SELECT j.id FROM stint.jobs AS j
        WHERE j.ctid = ANY (tids) AND (j.options ->> 'expires_at')::timestamptz <= clock_timestamp());
    keys text[];
    lowest bigint[];
    debounced record;
BEGIN
    left_behind := false;
    -- A job past its expiry ends here instead of starting.
    IF late <> '{}' THEN
        left_behind := stint._expire_picked(late, cardinality(tids));
        tids := ARRAY(SELECT j.ctid FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND (j.id <> ALL (late)) IS TRUE);
    END IF;

    -- A debounced job may have failed while the enqueue of its newer payload was uncommitted, which leaves both
    -- waiting. Cancel the older. If another claim has it locked, the newer one must not start beside it.
    FOR debounced IN
        SELECT j.ctid, j.id, stint._named_tenant(j.tenant, j._extras) AS tenant,
               stint._debounce_slot(j.debounce_key, j._extras ->> 'topic') AS slot
        FROM stint.jobs AS j WHERE j.ctid = ANY (tids) AND j.debounce_key IS NOT NULL
    LOOP
        CONTINUE WHEN NOT EXISTS (
            SELECT FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r WHERE r.id <> debounced.id);
        PERFORM stint._supersede(queue, debounced.slot, debounced.tenant);
        IF (SELECT bool_or(r.id < debounced.id AND r._guarantee IS NOT NULL)
            FROM stint._rivals(queue, debounced.slot, debounced.tenant) AS r) THEN
            tids := array_remove(tids, debounced.ctid);
        END IF;
    END LOOP;

    -- Of the jobs with one ordering key, only the first in line may start, and the others are parked. num_nonnulls
    -- stands for IS NOT NULL, with which a planner that thinks the table small would read all of the index
    -- jobs_lines.
    SELECT array_agg(l.ordering_key), array_agg(l.id) INTO keys, lowest
    FROM (SELECT j.ordering_key, min(j.id) AS id FROM stint.jobs AS j
          WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head GROUP BY 1) AS l;
    IF keys IS NOT NULL THEN
        IF stint._lock_lines(queue) THEN
            -- A job is below its floor if it has come due since, or if its row was changed by hand.
            PERFORM stint._drop_floors(array_fill(queue, ARRAY[cardinality(keys)]), keys, lowest);
            -- A statement of its own, so that its snapshot has all that the lock's last holder committed.
            WITH firsts AS MATERIALIZED (SELECT f.id FROM unnest(keys) AS k, stint._line_front(queue, k, now) AS f)
            SELECT array_agg(j.ctid) INTO parked FROM stint.jobs AS j
            WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1 AND NOT j._head
              AND j.id NOT IN (SELECT f.id FROM firsts AS f);
            -- If most of the pick had to be parked, the lines are long, so park further along them too.
            IF parked IS NOT NULL THEN
                PERFORM stint._park(queue, parked, now,
                                    CASE WHEN cardinality(parked) * 2 > cardinality(tids) THEN 2000 ELSE 0 END);
            END IF;
        ELSE
            tids := ARRAY(SELECT j.ctid FROM stint.jobs AS j
                          WHERE j.ctid = ANY (tids) AND (j.ordering_key IS NULL OR j._head));
            left_behind := true;
        END IF;
    END IF;

    -- A job whose lease was lost may be what kills workers, so it is taken only if a slot is reserved for it. From
    -- its second crash on it is a suspect. A worker runs one suspect at a time, so that the next crash points to
    -- one job.
    --
    -- Tenants share the bytes evenly: jobs are ranked by own_before, the bytes that their tenant has ahead of them.
    -- If some tenants get nothing, the round resumes after the last that got a job.
    SELECT array_agg(s.ctid) FILTER (WHERE s.fits), coalesce(sum(s.size) FILTER (WHERE s.fits), 0),
           coalesce(bool_or(s.crashes > 0), false), coalesce(bool_or(s.fits AND s.crashes > 1), false),
           left_behind OR coalesce(bool_or(NOT s.fits), false),
           CASE WHEN bool_or(s.own_before = 0 AND NOT s.in_budget) THEN max(s.tenant) FILTER (WHERE s.in_budget) END
    INTO kept, bytes, crashed, suspect, left_behind, last_tenant
    FROM (
        SELECT j.*, sum(j.size) OVER earlier - j.size < byte_budget AS in_budget,
               sum(j.size) OVER earlier - j.size < byte_budget
               AND (j.crashes = 0 OR count(*) FILTER (WHERE j.crashes > 0) OVER earlier <= slots)
               AND (j.crashes < 2 OR take_suspect AND count(*) FILTER (WHERE j.crashes > 1) OVER earlier = 1) AS fits
        FROM (SELECT l.ctid, l.id, l.run_at, l.tenant, l.crashes, b.size,
                     sum(b.size) OVER (PARTITION BY l.tenant ORDER BY l.run_at, l.id ROWS UNBOUNDED PRECEDING)
                         - b.size AS own_before
              FROM stint.jobs AS l,
              LATERAL (SELECT l._bytes + coalesce(octet_length(l.checkpoint::text), 0)) AS b (size)
              WHERE l.ctid = ANY (tids)) AS j
        WINDOW earlier AS (ORDER BY j.own_before, j.tenant, j.run_at, j.id ROWS UNBOUNDED PRECEDING)) AS s;
END
$$;

COMMENT ON FUNCTION stint._sift IS
    'Of the jobs picked, ends those that have expired or whose payload was replaced, parks those that are not first '
    'in line, and leaves behind those that are too large or too risky to take now.';
-- +goose StatementEnd

-- sql/functions/forms/_signal_by_hand.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._signal_by_hand(flow_id bigint, signal text, payload jsonb, note text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    answer text := stint.signal(flow_id, signal, payload);
BEGIN
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'signal', j.queue, j.id, note, jsonb_build_object('signal', signal)
    FROM stint.all_jobs AS j WHERE j.id = flow_id AND answer = 'sent';
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint._signal_by_hand IS
    'stint.signal, with an entry in the audit log that leaves the payload out. Access: operator.';
-- +goose StatementEnd

-- sql/functions/limits/_spend.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._spend(limits text, tids tid[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE stint._limits AS l
    SET tokens = l.tokens - cardinality(tids),
        job_ids = CASE WHEN l.job_ids IS NOT NULL
                       THEN l.job_ids || ARRAY(SELECT j.id FROM stint.jobs AS j WHERE j.ctid = ANY (tids)) END
    WHERE l.name = limits;
END
$$;

COMMENT ON FUNCTION stint._spend IS
    'Counts jobs that are about to be leased against the limits that stint._allowance locked.';
-- +goose StatementEnd

-- sql/functions/tenants/_spend_tenants.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._spend_tenants(
    queue text, tids tid[], rooms jsonb, now timestamptz, OUT counted boolean, OUT failing text[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    WITH taken AS MATERIALIZED (
        SELECT t.tenant, t.ids, r.rule, (r.rule -> 'tokens')::double precision - cardinality(t.ids) AS tokens
        FROM (SELECT coalesce(j.tenant, '') AS tenant, array_agg(j.id) AS ids FROM stint.jobs AS j
              WHERE j.ctid = ANY (tids) AND rooms ? coalesce(j.tenant, '') GROUP BY 1) AS t,
             LATERAL (SELECT rooms -> t.tenant) AS r (rule)
    ), spent AS (
        INSERT INTO stint._tenant_states AS s (
            queue, tenant, tokens, refilled_at, idle_at, job_ids, version, tried_at, trial_id)
        SELECT queue, t.tenant, t.tokens, now,
               now + make_interval(secs => CASE WHEN t.tokens IS NULL THEN 0 ELSE least(
                   ((t.rule -> 'burst')::integer - t.tokens) / (t.rule -> 'rate')::double precision, 1e9) END),
               CASE WHEN t.rule ? 'job_ids'
                    THEN ARRAY(SELECT jsonb_array_elements(t.rule -> 'job_ids')::bigint) || t.ids END,
               (t.rule -> 'version')::bigint,
               CASE WHEN t.rule ? 'try_at' THEN now END, CASE WHEN t.rule ? 'try_at' THEN t.ids[1] END
        FROM taken AS t WHERE t.rule ?| '{tokens, job_ids, try_at}'
        ON CONFLICT ON CONSTRAINT _tenant_states_pkey DO UPDATE
        SET tokens = excluded.tokens, refilled_at = excluded.refilled_at, idle_at = excluded.idle_at,
            job_ids = excluded.job_ids, version = excluded.version, tried_at = excluded.tried_at,
            trial_id = excluded.trial_id
    )
    SELECT bool_or(t.rule ?| '{job_ids, try_at}') IS TRUE, array_agg(t.tenant) FILTER (WHERE t.rule ? 'failing')
    INTO counted, failing FROM taken AS t;
END
$$;

COMMENT ON FUNCTION stint._spend_tenants IS
    'Counts jobs that are about to be leased against their tenants'' rooms. counted says whether the end of any of '
    'them makes room for another, and failing lists the tenants that have failures.';
-- +goose StatementEnd

-- sql/functions/wait/_start_waiting.sql
-- +goose StatementBegin
-- How a job waits for others:
--   1. This function puts it in stint._waiting_jobs, and splits the blockers that hold it into parts, each a row of
--      stint._watches. Only one blocker of a part is watched, so the others run and end as if nobody waited.
--   2. A watched blocker is marked "linked" in its _extras, which makes its acknowledgement call stint._on_end. If it
--      was all that the job waited for, stint._free_waiters releases the job there and then. Otherwise it leaves a
--      note, and so does every ending that is not a success.
--   3. Workers apply the notes in stint._advance_waits. stint._check_waiter drops the blockers that count from a
--      part, and watches one of the rest. With the last part gone, stint._release_waiters moves the job to stint.jobs.
--
-- A blocker may end while this transaction is open, and then neither sees the other. Locking it would make its worker
-- wait for a producer. So a blocker is marked here only if this transaction wrote its row. For any other, a note has
-- a worker check the part after the commit.
CREATE OR REPLACE FUNCTION stint._start_waiting(j stint.jobs, blockers bigint[]) RETURNS void
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    -- Small enough for a row of stint._watches to be stored as it is.
    part_size constant integer := 1000;
    regardless boolean := (j._extras ? 'regardless') IS TRUE;
    seen record;
BEGIN
    WITH facts AS MATERIALIZED (
        SELECT i.id, b.queue, b.state, b.result, b.tenant, b.debounce_key, b.written_by,
               stint._blocker_effect(b.state, regardless) AS effect
        FROM (SELECT DISTINCT unnest(blockers)) AS i (id)
        LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = i.id LIMIT 1) AS b ON true
    ), edges AS (
        INSERT INTO stint._blockers (job_id, blocker_id) SELECT j.id, f.id FROM facts AS f ORDER BY f.id
        ON CONFLICT DO NOTHING RETURNING true
    ), copies AS (
        -- Retention cannot see these edges until they commit.
        INSERT INTO stint._blocker_outcomes (job_id, queue, tenant, state, result)
        SELECT f.id, f.queue, f.tenant, f.state, f.result FROM facts AS f
        WHERE f.effect <> 'holds' AND f.state <> 'dead' ON CONFLICT DO NOTHING
    )
    SELECT array_agg(f.id ORDER BY f.id) FILTER (WHERE f.effect = 'holds') AS pending,
           bool_and((f.written_by = pg_current_xact_id()::xid) IS TRUE) FILTER (WHERE f.effect = 'holds') AS own,
           min(f.id) FILTER (WHERE f.effect = 'cancels') AS cancels,
           min(f.id) FILTER (WHERE f.effect = 'lost') AS unknown,
           min(f.id) FILTER (WHERE f.debounce_key IS NOT NULL) AS debounced,
           array_agg(DISTINCT f.queue) FILTER (WHERE EXISTS (TABLE edges)) AS queues
    INTO seen FROM facts AS f;
    PERFORM stint._check_blockers(seen.unknown, seen.debounced, seen.queues);

    -- It is marked from the start, so that a chain's links need no second write.
    j._extras := coalesce(j._extras, '{}') || '{"linked": true}';
    j._wakes := true;
    IF seen.cancels IS NOT NULL THEN
        PERFORM stint._fail_waiter(j, seen.cancels);
        RETURN;
    ELSIF seen.pending IS NULL THEN
        j.run_at := greatest(j.run_at, clock_timestamp());
        INSERT INTO stint.jobs VALUES (j.*);
        IF j.ordering_key IS NOT NULL THEN
            PERFORM stint._join_lines(ARRAY[j.queue], ARRAY[j.ordering_key], ARRAY[j.id]);
        END IF;
        RETURN;
    END IF;

    WITH waiter AS (
        INSERT INTO stint._waiting_jobs VALUES (j.*)
    ), watches AS (
        -- Jobs tend to end in the order of their ids, so the highest is the one to watch.
        INSERT INTO stint._watches AS w (job_id, part, watched, decisive, regardless, pending)
        SELECT j.id, max(p.id), max(p.id), cardinality(seen.pending) = 1, regardless, array_agg(p.id ORDER BY p.id)
        FROM unnest(seen.pending) WITH ORDINALITY AS p (id, n) GROUP BY (p.n - 1) / part_size
        RETURNING w.part
    ), marked AS (
        UPDATE stint.jobs AS l SET _extras = coalesce(l._extras, '{}') || '{"linked": true}'
        WHERE seen.own AND l.id = ANY (ARRAY(TABLE watches)) AND (l._extras ? 'linked') IS NOT TRUE
    )
    INSERT INTO stint._wait_notes (kind, job_id, part, queue)
    SELECT 'check', j.id, w.part, CASE WHEN w.part = seen.pending[cardinality(seen.pending)] THEN '' END
    FROM watches AS w WHERE NOT seen.own;
END
$$;

COMMENT ON FUNCTION stint._start_waiting IS
    'Stores a whole job that is in no table, to wait for others. Their states may release or cancel it at once.';
-- +goose StatementEnd

-- sql/functions/flow/_stop_children.sql
-- +goose StatementBegin
-- It leaves alone the undo jobs, and the dead letters that may have had their effect.
CREATE OR REPLACE FUNCTION stint._stop_children(of_flow bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    why text := format('flow %s is being undone', of_flow);
    child bigint;
BEGIN
    FOR child IN
        UPDATE stint._children AS c SET asked = true WHERE c.child_id = ANY (ARRAY(
            SELECT l.child_id FROM stint._children AS l
            WHERE l.state = 'live' AND l.flow_id = of_flow AND l.n > 0 AND NOT l.asked
            LIMIT 200 FOR UPDATE SKIP LOCKED))
        RETURNING c.child_id
    LOOP
        PERFORM stint.cancel(child, why);
    END LOOP;
    PERFORM stint._discard(ARRAY(
        SELECT d.id FROM stint._children AS c JOIN stint.dead_letters AS d ON d.id = c.child_id
        WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.n > 0 AND NOT stint._needs_force(c.reason)
        LIMIT 200 FOR UPDATE OF d SKIP LOCKED), false, why, NULL, NULL);

    RETURN NOT EXISTS (
        SELECT FROM stint._children AS c WHERE c.state IN ('live', 'dead') AND c.flow_id = of_flow AND c.n > 0
          AND CASE c.state WHEN 'live' THEN NOT c.asked ELSE NOT stint._needs_force(c.reason) END);
END
$$;

COMMENT ON FUNCTION stint._stop_children IS
    'Cancels some of a flow''s live children and discards some of its dead ones. Returns whether that was all.';
-- +goose StatementEnd

-- sql/functions/dead/_succeed_dead.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._succeed_dead(d stint.dead_letters, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM stint._finish(stint._job_of(d), 'succeeded', d.worker, job_result);
    PERFORM stint._track_follow_up(d.id, d.queue, d.correlation_id) WHERE NOT d._tracked;
    PERFORM stint._withdraw_follow_up(d.id);
END
$$;

COMMENT ON FUNCTION stint._succeed_dead IS 'Finishes as succeeded a dead letter that the caller has deleted.';
-- +goose StatementEnd

-- sql/functions/end/_succeed_late.sql
-- +goose StatementBegin
-- For a handler whose effect outside the database succeeded after its lease was lost. If the job became a dead
-- letter because its outcome was unknown, this resolves it. Otherwise it may run twice, and is flagged so.
CREATE OR REPLACE FUNCTION stint._succeed_late(job_id bigint, token bigint, by_worker text, job_result jsonb)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
SET lock_timeout = '100ms'
AS $$
DECLARE
    d stint.dead_letters;
    ended record;
BEGIN
    -- The job may be moving between tables, so look until it is caught in one.
    LOOP
        IF EXISTS (SELECT FROM stint.finished_jobs AS f
                   WHERE f.id = job_id AND f._lease_token = token AND f.state = 'succeeded') THEN
            RETURN 'succeeded';
        END IF;

        DELETE FROM stint.dead_letters AS l WHERE l.id = job_id AND l.reason = 'outcome_unknown' RETURNING * INTO d;
        IF FOUND THEN
            d.possible_duplicate := NOT stint._sent_once(d);
            d._lease_token := token;
            d.worker := by_worker;
            PERFORM stint._succeed_dead(d, job_result);
            PERFORM stint._forget_dead(ARRAY[d.id]);
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('resolve', d.queue, d.id, 'its worker reported success after losing the lease',
                    jsonb_build_object('reason', d.reason));
            RETURN 'resolved';
        END IF;

        UPDATE stint.jobs AS j SET possible_duplicate = true WHERE j.id = job_id;
        EXIT WHEN FOUND;
        UPDATE stint.dead_letters AS l SET possible_duplicate = true
        WHERE l.id = job_id AND l.reason <> 'outcome_unknown';
        IF FOUND THEN
            PERFORM stint._withdraw_follow_up(job_id);
            EXIT;
        END IF;
        UPDATE stint.finished_jobs AS f SET possible_duplicate = true WHERE f.id = job_id
        RETURNING f.state, f.queue, coalesce(f.correlation_id, f.id::text) AS correlation_id INTO ended;
        IF ended.state = 'discarded' THEN
            PERFORM stint._track_follow_up(job_id, ended.queue, ended.correlation_id);
            PERFORM stint._withdraw_follow_up(job_id);
        END IF;
        EXIT WHEN ended.state IS NOT NULL OR NOT EXISTS (SELECT FROM stint.all_jobs AS a WHERE a.id = job_id);
    END LOOP;
    RETURN 'duplicate';
END
$$;

COMMENT ON FUNCTION stint._succeed_late IS
    'Records an outside success whose acknowledgement matched no lease. '
    'Returns succeeded if it was recorded before, else resolved or duplicate. Access: worker.';
-- +goose StatementEnd

-- sql/functions/enqueue/_supersede.sql
-- +goose StatementBegin
-- After a move, a key may have two jobs that were never claimed, and either may hold the newer payload. Only a job
-- that was just enqueued is sure to be newer than both. They then run before it if they are due, and else not at all.
CREATE OR REPLACE FUNCTION stint._supersede(
    queue text, open_slot text, tenant text, just_enqueued boolean DEFAULT false
) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[] := ARRAY(SELECT r.id FROM stint._rivals(queue, open_slot, tenant) AS r);
    newest bigint := (SELECT max(i) FROM unnest(ids) AS i);
    j stint.jobs;
BEGIN
    FOR j IN
        SELECT * FROM stint.jobs AS l
        WHERE l.id = ANY (array_remove(ids, newest)) AND l._lease_token IS NULL
          AND (l._guarantee IS NOT NULL OR just_enqueued AND l.run_at > clock_timestamp())
        FOR UPDATE SKIP LOCKED
    LOOP
        DELETE FROM stint.jobs AS l WHERE l.id = j.id;
        PERFORM stint._finish(j, 'cancelled', NULL);
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('cancel', j.queue, j.id, format('job %s has a newer payload', newest),
                jsonb_build_object('replaced_by', newest));
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._supersede IS
    'Cancels the jobs of a debounce key that wait for a further attempt, if the key has a newer job.';
-- +goose StatementEnd

-- sql/functions/flow/_suspend.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._suspend(j stint.jobs) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    j.leased_until := NULL;
    j._lease_token := NULL;
    j.worker_id := NULL;
    -- stint._mark_blocker counts on every waiting job being marked.
    j._extras := coalesce(j._extras, '{}') || '{"linked": true}';
    INSERT INTO stint._waiting_jobs VALUES (j.*);
END
$$;

COMMENT ON FUNCTION stint._suspend IS 'Stores a flow that the caller has deleted among the jobs that wait.';
-- +goose StatementEnd

-- sql/functions/flow/_take_answer.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._take_answer(of_flow bigint, of_step integer) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    dead bigint[];
    locked bigint[];
BEGIN
    IF NOT stint._answered(of_flow, of_step) THEN
        RETURN false;
    END IF;
    dead := ARRAY(SELECT c.child_id FROM stint._children AS c
                  WHERE c.state = 'dead' AND c.flow_id = of_flow AND c.step = of_step AND NOT c.frozen);
    -- A replay must not make a success of a child that the flow takes for failed.
    IF dead <> '{}' THEN
        locked := ARRAY(SELECT d.id FROM stint.dead_letters AS d WHERE d.id = ANY (dead) FOR UPDATE SKIP LOCKED);
        IF cardinality(locked) < (SELECT count(*) FROM stint.dead_letters AS d WHERE d.id = ANY (dead))
           OR NOT stint._answered(of_flow, of_step) THEN
            RETURN false;
        END IF;
        UPDATE stint._children AS c SET frozen = true WHERE c.child_id = ANY (locked);
        PERFORM stint._discard(locked, false, format('flow %s took its failure as an answer', of_flow), NULL, NULL);
    END IF;

    UPDATE stint._steps AS s
    SET (state, outcome, finished_at, result) = (
        SELECT CASE WHEN count(c.failure) > 0 THEN 'failed' ELSE 'done' END,
               (SELECT f.failure FROM stint._children AS f
                WHERE f.flow_id = of_flow AND f.step = of_step AND f.n = min(c.n) FILTER (WHERE c.failure IS NOT NULL)),
               max(c.answered_at),
               (SELECT f.result FROM stint._children AS f WHERE s.kind <> 'call_many' AND f.child_id = s.child_id)
        FROM stint._children AS c WHERE c.flow_id = of_flow AND c.step = of_step)
    WHERE s.job_id = of_flow AND s.seq = of_step AND s.state = 'waiting';
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._take_answer IS
    'Records for good what a step''s children answered, and discards the dead ones that are not in doubt. '
    'Returns false if it is too soon.';
-- +goose StatementEnd

-- sql/functions/wait/_take_idle.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._take_idle(job_id bigint) RETURNS stint.jobs
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    locked bigint[] := stint._lock_unleased(ARRAY[job_id], wait => false);
    j stint.jobs;
BEGIN
    DELETE FROM stint.jobs AS d WHERE d.id = locked[1] RETURNING * INTO j;
    IF NOT FOUND THEN
        DELETE FROM stint._waiting_jobs AS d WHERE d.id = locked[1] RETURNING * INTO j;
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._take_idle IS
    'Deletes and returns a live job that has no lease and that nobody has locked. Its id is null if there is none.';
-- +goose StatementEnd

-- sql/functions/enqueue/_take_keys.sql
-- +goose StatementBegin
-- The bulk form of the key handling in stint._add_job. ids has the new id drawn for each job of the list. The
-- result has the same id where the job is new, and the id of the key's existing job where it is a duplicate.
CREATE OR REPLACE FUNCTION stint._take_keys(jobs jsonb, ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
DECLARE
    holders bigint[];
BEGIN
    LOOP
        -- Sorted, so that two calls with the same keys cannot deadlock.
        INSERT INTO stint._keys (job_id, queue, key)
        SELECT ids[i.n], i.queue, i.idempotency_key FROM stint._items(jobs, NULL) AS i
        WHERE i.idempotency_key IS NOT NULL
        ORDER BY i.queue COLLATE "C", i.idempotency_key COLLATE "C", i.n
        ON CONFLICT DO NOTHING;

        holders := ARRAY(
            SELECT CASE WHEN i.idempotency_key IS NULL THEN ids[i.n]
                        ELSE (SELECT k.job_id FROM stint._keys AS k
                              WHERE k.queue = i.queue AND k.key = i.idempotency_key) END
            FROM stint._items(jobs, NULL) AS i ORDER BY i.n);
        EXIT WHEN holders = ids;
        CONTINUE WHEN stint._expire_now(holders);

        -- Free the keys that have no job, and try again: retention may have freed one since the insert, or someone
        -- deleted its job by hand. Jobs of this same list have no row yet and must be passed over. Their ids
        -- ascend, so width_bucket finds them by binary search.
        PERFORM stint._free_key(i.queue, i.idempotency_key, holders[i.n]) FROM stint._items(jobs, NULL) AS i
        WHERE CASE WHEN ids[width_bucket(holders[i.n], ids)] = holders[i.n] THEN false
                   ELSE stint._state(holders[i.n]) IS NULL END;
        EXIT WHEN NOT FOUND;
    END LOOP;
    RETURN holders;
END
$$;

COMMENT ON FUNCTION stint._take_keys IS
    'Takes each free idempotency key for its job''s new id, and returns the id that each job resolves to.';
-- +goose StatementEnd

-- sql/functions/order/_take_turns.sql
-- +goose StatementBegin
-- A job with no tenant is only locked, since stint._pick takes it by its id. Its lease then unparks it, which saves a
-- write, and stint._claim unparks one that it does not lease. A tenant's job must be found in the tenants' round.
CREATE OR REPLACE FUNCTION stint._take_turns(queue text, tids tid[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    now timestamptz := clock_timestamp();
    unparked bigint[];
    stuck tid[];
    for_dead tid[];
BEGIN
    WITH turns AS MATERIALIZED (
        SELECT t.ctid, t.ordering_key = '' AS for_dead, CASE WHEN f.parked THEN f.id END AS id, f.tid
        FROM stint._turns AS t LEFT JOIN LATERAL stint._line_front(queue, t.ordering_key, now) AS f ON true
        WHERE t.ctid = ANY (tids)
    ), freed AS MATERIALIZED (
        SELECT l.id, l.ctid, l.tenant FROM stint.jobs AS l
        WHERE l.ctid = ANY (ARRAY(SELECT t.tid FROM turns AS t WHERE t.id IS NOT NULL)) AND l._parked
        FOR UPDATE SKIP LOCKED
    ), tenanted AS (
        UPDATE stint.jobs AS j SET _parked = false
        WHERE j.ctid = ANY (ARRAY(SELECT f.ctid FROM freed AS f WHERE f.tenant IS NOT NULL))
    )
    -- A turn is stuck if an open transaction is cancelling or debouncing its job.
    SELECT ARRAY(SELECT f.id FROM freed AS f),
           array_agg(t.ctid) FILTER (WHERE t.id IS NOT NULL AND t.tid NOT IN (SELECT f.ctid FROM freed AS f)),
           array_agg(t.ctid) FILTER (WHERE t.for_dead)
    INTO unparked, stuck, for_dead FROM turns AS t;

    -- A turn with an empty key stands for every line that a dead letter holds.
    IF for_dead IS NOT NULL AND NOT stint._release_lines(queue) THEN
        stuck := stuck || for_dead;
    END IF;
    IF stuck IS NOT NULL THEN
        UPDATE stint._turns AS t SET blocked = true WHERE t.ctid = ANY (stuck) AND NOT t.blocked;
        tids := ARRAY(SELECT unnest(tids) EXCEPT SELECT unnest(stuck));
    END IF;
    DELETE FROM stint._turns AS t WHERE t.ctid = ANY (tids);
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._take_turns IS
    'Locks the parked first job of each of these turns'' lines, and returns their ids. '
    'The caller holds stint._lock_lines.';
-- +goose StatementEnd

-- sql/functions/enqueue/_take_unique_key.sql
-- +goose StatementBegin
-- A producer waits here for a transaction that is taking the key or ending its job, but never the other way round:
-- DO NOTHING leaves the holder's row unlocked.
CREATE OR REPLACE FUNCTION stint._take_unique_key(job_id bigint, queue text, key text, topic text) RETURNS bigint
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    holder bigint;
    state text;
BEGIN
    topic := coalesce(topic, '');
    LOOP
        INSERT INTO stint._unique_keys (job_id, queue, key, topic) VALUES (job_id, queue, key, topic)
        ON CONFLICT DO NOTHING;
        IF FOUND THEN
            RETURN job_id;
        END IF;

        SELECT u.job_id, stint._state(u.job_id) INTO holder, state FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic;
        -- The holder has ended since the insert, or is past its expiry and ends now.
        CONTINUE WHEN NOT FOUND OR stint._expire_now(ARRAY[holder]);
        -- A dead letter has its key only in the transaction that is replaying it.
        IF stint._is_live(state) OR state = 'dead' THEN
            RETURN holder;
        END IF;
        -- Someone deleted the job by hand.
        DELETE FROM stint._unique_keys AS u
        WHERE u.queue = queue AND u.key = key AND u.topic = topic AND u.job_id = holder;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._take_unique_key IS
    'Gives a unique key to a job unless a live job has it, and returns the id of the one that has it then.';
-- +goose StatementEnd

-- sql/functions/wait/_tell_waiters.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._tell_waiters(note stint._wait_notes) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    page_size constant integer := 500;
    succeeded boolean := (SELECT f.state = 'succeeded' FROM stint._blocker_facts AS f WHERE f.id = note.job_id LIMIT 1);
    page record;
BEGIN
    SELECT count(*) AS waiters, max(p.job_id) AS last_id,
           array_agg(p.job_id) FILTER (WHERE succeeded AND p.decisive) AS free
    INTO page
    FROM (SELECT l.job_id, l.decisive FROM stint._pending_blockers AS l
          WHERE l.blocker_id = note.job_id AND l.job_id > note.waiter_id ORDER BY l.job_id LIMIT page_size) AS p;
    IF page.free IS NOT NULL THEN
        PERFORM stint._release_waiters(page.free);
    END IF;

    -- A part that watches another blocker finds this one when that has ended, unless this one cancels the job, or
    -- counts by a death that a replay may undo.
    INSERT INTO stint._wait_notes (kind, job_id, part, blocker_id)
    SELECT 'check', p.job_id, p.part, CASE WHEN p.regardless AND note.died_at >= p.since THEN note.job_id END
    FROM stint._pending_blockers AS p
    WHERE p.blocker_id = note.job_id AND p.job_id > note.waiter_id AND p.job_id <= page.last_id
      AND (p.watched = note.job_id
           OR NOT p.regardless AND note.died_at IS NULL AND succeeded IS NOT TRUE
           OR p.regardless AND note.died_at >= p.since);

    IF page.waiters = page_size THEN
        INSERT INTO stint._wait_notes (kind, job_id, waiter_id, died_at)
        VALUES ('ended', note.job_id, page.last_id, note.died_at);
    END IF;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._tell_waiters IS
    'Passes a job''s ending on to one page of its waiters, and leaves a note for the next page. No lock puts it off.';
-- +goose StatementEnd

-- sql/functions/tenants/_tenant_room.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/tenants/_tenant_rules.sql
-- +goose StatementBegin
-- What a claim needs in order to ask stint._rooms about a queue's tenants, or null if none has a rule. The fields are
--   max_running, running  the queue's max_running_per_tenant, and each tenant's leased jobs, from stint._allowance
--   rate                  the queue's rate_per_tenant
--   break_after           the queue's, if any of its tenants has failures
--   trials                how many more jobs may be tried under open breakers
--   locked                this claim may spend tenants' limits. If another has that right, it serves the other tenants.
CREATE OR REPLACE FUNCTION stint._tenant_rules(settings stint.queues, claimer bigint, per_tenant integer, running jsonb)
RETURNS jsonb
LANGUAGE plpgsql
AS $$
DECLARE
    failing boolean := settings.break_after IS NOT NULL
        AND (SELECT true FROM stint._failures AS f WHERE f.queue = settings.name LIMIT 1) IS NOT NULL;
    limited boolean := (SELECT true FROM stint.tenants AS t
                        WHERE t.queue = settings.name AND (t.max_running IS NOT NULL OR t.rate IS NOT NULL) LIMIT 1);
    locked boolean := CASE WHEN failing OR limited OR settings.rate_per_tenant IS NOT NULL
                           THEN stint._lock_tenants(settings.name) END;
    trials integer;
BEGIN
    IF NOT failing AND num_nonnulls(per_tenant, settings.rate_per_tenant) = 0
       AND (SELECT true FROM stint.tenants AS t WHERE t.queue = settings.name LIMIT 1) IS NULL THEN
        RETURN NULL;
    END IF;
    IF failing AND locked THEN
        UPDATE stint._tenant_states AS s SET trial_id = NULL
        WHERE s.queue = settings.name AND s.trial_id IS NOT NULL
          AND (SELECT j._lease_token FROM stint.jobs AS j WHERE j.id = s.trial_id) IS NULL;
        -- A trial may hang until its timeout, so all of them together get a tenth of one worker's slots.
        trials := greatest(1, (SELECT (w.handlers -> settings.name ->> 'concurrency')::integer / 10
                               FROM stint.workers AS w WHERE w.id = claimer))
            - (SELECT count(*) FROM stint._tenant_states AS s WHERE s.queue = settings.name AND s.trial_id IS NOT NULL);
    END IF;
    RETURN jsonb_strip_nulls(jsonb_build_object(
        'max_running', per_tenant, 'running', running, 'rate', settings.rate_per_tenant,
        'break_after', CASE WHEN failing THEN settings.break_after END, 'trials', trials, 'locked', locked));
END
$$;

COMMENT ON FUNCTION stint._tenant_rules IS 'The rules that hold for every tenant of a queue, during one claim.';
-- +goose StatementEnd

-- sql/functions/schedules/_tick_job.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._tick_job(s stint.schedules, tick timestamptz) RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    j.queue := s.queue;
    j.payload := s.payload;
    j.producer := 'stint';
    j.metadata := jsonb_build_object(
        'schedule', s.name, 'tick', to_char(tick AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'));
    RETURN stint._insert_job(j);
END
$$;

COMMENT ON FUNCTION stint._tick_job IS
    'Enqueues a schedule''s job, with the schedule''s name and the tick''s time in its metadata.';
-- +goose StatementEnd

-- sql/functions/inspect/_trace.sql
-- +goose StatementBegin
-- A correlation id that is a job's own id is not stored, so a number is also looked up as an id. The blockers of the
-- job asked for are traced with it, whatever their correlation ids.
--
-- Where a queue has over 50 of the jobs, they are summed up by state. Only its first 5 dead letters are told in full.
CREATE OR REPLACE FUNCTION stint._trace(of_id bigint, of_correlation text, most integer) RETURNS jsonb
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
SET TimeZone = 'UTC'
AS $$
DECLARE
    most_counted constant integer := 20000;
    correlation text := coalesce((SELECT j.correlation_id FROM stint.all_jobs AS j WHERE j.id = of_id), of_correlation);
    origin bigint := CASE WHEN correlation ~ '^[1-9][0-9]{0,17}$' THEN correlation::bigint END;
    related bigint[];
    ids bigint[];
    groups jsonb;
BEGIN
    related := ARRAY(
        SELECT f.id FROM (
            SELECT j.id FROM stint.all_jobs AS j WHERE j.id IN (of_id, origin) AND j.correlation_id = correlation
            UNION (SELECT j.id FROM stint._live_jobs AS j WHERE j.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT d.id FROM stint.dead_letters AS d WHERE d.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT l.id FROM stint.finished_jobs AS l
                   WHERE l.correlation_id = correlation LIMIT most_counted + 1)
            UNION (SELECT e.blocker_id FROM stint._blockers AS e WHERE e.job_id = of_id LIMIT most_counted + 1)) AS f
        ORDER BY f.id <> of_id, f.id LIMIT most_counted + 1);

    WITH found AS MATERIALIZED (
        SELECT j.id, j.queue, j.state, j.created_at, j.finished_at,
               count(*) OVER (PARTITION BY j.queue) > 50 AND j.id <> of_id
               AND (j.state <> 'dead' OR row_number() OVER (PARTITION BY j.queue, j.state ORDER BY j.id) > 5) AS summed
        FROM stint.all_jobs AS j WHERE j.id = ANY (related[:most_counted])
    )
    SELECT ARRAY(SELECT f.id FROM found AS f WHERE NOT f.summed ORDER BY f.id <> of_id, f.id LIMIT most + 1),
           (SELECT coalesce(jsonb_agg(g ORDER BY g.first_enqueued_at, g.queue, g.state), '[]') FROM (
               SELECT f.queue, f.state, count(*) AS jobs, min(f.created_at) AS first_enqueued_at,
                      max(f.finished_at) AS last_ended_at
               FROM found AS f WHERE f.summed GROUP BY 1, 2) AS g)
    INTO ids, groups;

    RETURN jsonb_build_object(
        'correlation_id', correlation, 'now', statement_timestamp(), 'groups', groups,
        'truncated', cardinality(ids) > most OR cardinality(related) > most_counted,
        'jobs', ARRAY(
            SELECT to_jsonb(t) FROM (
                SELECT j.id, j.queue, j.state, j.attempts, j.reason, j.errors,
                       j.created_at, j.run_at, j.started_at, j.finished_at,
                       j.worker, j.producer, j.possible_duplicate,
                       CASE WHEN length(j.result::text) > 200 THEN left(j.result::text, 199) || chr(8230)
                            ELSE j.result::text END AS result_text,
                       ARRAY(SELECT jsonb_build_object('at', a.at, 'action', a.action, 'actor', a.actor,
                                                       'note', a.note, 'reason', a.details -> 'reason')
                             FROM stint.audit_log AS a WHERE a.job_id = j.id ORDER BY a.id) AS audit
                FROM stint.all_jobs AS j WHERE j.id = ANY (ids[:most])) AS t
            ORDER BY t.id));
END
$$;

COMMENT ON FUNCTION stint._trace IS
    'The jobs that share a job''s correlation id, or have the one given, '
    'each with its audit entries and without its payload. Access: reader.';
-- +goose StatementEnd

-- sql/functions/flow/_track_children.sql
-- +goose StatementBegin
-- A dead letter is an answer if trying again cannot help, or if the flow asked for any ending. Other ones hold it.
CREATE OR REPLACE FUNCTION stint._track_children(ids bigint[], dead boolean) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    flows bigint[];
    now timestamptz := clock_timestamp();
BEGIN
    WITH ended AS (
        SELECT f.id, f.queue, f.state, NULL AS reason, f.errors, f.attempts, f.possible_duplicate, f.result
        FROM stint.finished_jobs AS f WHERE NOT dead AND f.id = ANY (ids)
        UNION ALL
        SELECT d.id, d.queue, 'dead', d.reason, d.errors, d.attempts, d.possible_duplicate, NULL
        FROM stint.dead_letters AS d WHERE dead AND d.id = ANY (ids)
    ), tracked AS (
        UPDATE stint._children AS c
        SET state = e.state, reason = e.reason,
            effect = CASE WHEN e.state = 'succeeded' OR e.reason = 'unrecorded' THEN true
                          -- Whoever discards a job whose outcome is unknown says that it had no effect.
                          WHEN c.state = 'dead' THEN c.effect
                          ELSE e.possible_duplicate AND e.reason IS DISTINCT FROM 'outcome_unknown' END,
            answered_at = CASE WHEN c.frozen THEN c.answered_at
                               WHEN NOT dead OR c.regardless OR e.reason IN ('permanent', 'undone') THEN now END,
            result = CASE WHEN NOT c.frozen AND e.state = 'succeeded' THEN e.result END,
            failure = CASE WHEN c.frozen THEN c.failure WHEN e.state <> 'succeeded' THEN jsonb_build_object(
                'id', e.id, 'queue', e.queue, 'state', e.state, 'reason', e.reason,
                'error', e.errors -> -1 -> 'error', 'attempts', e.attempts) END
        FROM ended AS e WHERE c.child_id = e.id
        RETURNING c.flow_id, c.step, c.child_id, c.result, c.state = 'succeeded' AND NOT c.frozen AS succeeded
    ), steps AS (
        -- Nothing can change a lone child's success, so it need not wait for stint._take_answer.
        UPDATE stint._steps AS s SET state = 'done', result = t.result, finished_at = now
        FROM tracked AS t
        WHERE t.succeeded AND s.job_id = t.flow_id AND s.seq = t.step AND s.child_id = t.child_id
          AND s.kind <> 'call_many' AND s.state IN ('waiting', 'done') -- stint.acknowledge may be called twice.
    )
    SELECT array_agg(DISTINCT t.flow_id) INTO flows FROM tracked AS t;

    -- A flow that is not released here may yet be ready, by what another transaction has not committed.
    flows := ARRAY(SELECT unnest(flows) EXCEPT SELECT unnest(stint._release_flows(flows)));
    IF flows <> '{}' THEN
        INSERT INTO stint._wait_notes (kind, job_id, queue)
        SELECT 'flow', f.id, CASE WHEN f.id = flows[1] THEN '' END FROM unnest(flows) AS f (id);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._track_children IS
    'Gives their flows the answers of children that have just finished or died.';
-- +goose StatementEnd

-- sql/functions/dead/_track_follow_up.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._track_follow_up(dead_id bigint, of_queue text, correlation text) RETURNS void
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
BEGIN
    INSERT INTO stint._follow_ups (job_id, follow_up_id, queue)
    SELECT dead_id, f.id, of_queue FROM (
        SELECT j.id FROM stint.jobs AS j
        WHERE j.correlation_id = correlation AND j._follow_up AND j.payload -> 'job_id' = to_jsonb(dead_id)
        UNION ALL
        SELECT e.id FROM stint.finished_jobs AS e
        WHERE e.correlation_id = correlation AND e.producer = 'stint' AND e.payload -> 'job_id' = to_jsonb(dead_id)
          AND e.state = 'succeeded') AS f
    WHERE (SELECT q.on_dead FROM stint.queues AS q WHERE q.name = of_queue) IS NOT NULL
    LIMIT 1
    ON CONFLICT DO NOTHING;
END
$$;

COMMENT ON FUNCTION stint._track_follow_up IS
    'Looks for the follow-up of a dead letter that is not _tracked or was discarded, and records it.';
-- +goose StatementEnd

-- sql/functions/order/_turns_from_floor.sql
-- +goose StatementBegin
-- A floor from the future means that the clock was set back.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._turns_from_floor(of_queue text, now timestamptz) RETURNS TABLE (id bigint)
LANGUAGE sql STABLE
AS $$
    SELECT t.id FROM stint._turns AS t
    WHERE t.queue = of_queue AND t.id >= coalesce((
        SELECT f.id FROM stint._floor(of_queue, '') AS f WHERE f.until BETWEEN now AND now + interval '1 minute'), 0)
    ORDER BY t.id
$$;

COMMENT ON FUNCTION stint._turns_from_floor IS 'A queue''s turns, in order, but for any that have only just come late.';
-- +goose StatementEnd

-- sql/functions/flow/_undone_step.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._undone_step(undo_id bigint) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT json_build_object('known', s.state = 'done', 'result', s.result)
            FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
            WHERE c.child_id = undo_id AND c.n = 0);
END
$$;

COMMENT ON FUNCTION stint._undone_step IS
    'The result of the step that a job undoes, or null if it is no undo job. Access: producer.';
-- +goose StatementEnd

-- sql/functions/end/_unindex_finished.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._unindex_finished() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM stint._unsuccessful;
        DELETE FROM stint._ended_keys AS k WHERE NOT EXISTS (SELECT FROM stint.all_jobs AS j WHERE j.id = k.job_id);
        RETURN NULL;
    END IF;
    IF OLD.state <> 'succeeded' THEN
        DELETE FROM stint._unsuccessful AS u WHERE u.job_id = OLD.id;
    END IF;
    -- stint._keep_outcome does this for an idempotency key.
    IF OLD.debounce_key IS NOT NULL OR OLD.options ? 'unique_key' THEN
        DELETE FROM stint._ended_keys AS k WHERE k.job_id = OLD.id;
    END IF;
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._unindex_finished IS
    'Clears the side tables that index the history, when retention or anything else deletes from it.';

CREATE OR REPLACE TRIGGER unindex AFTER DELETE ON stint.finished_jobs
FOR EACH ROW WHEN (OLD.state <> 'succeeded' OR OLD.debounce_key IS NOT NULL OR OLD.options IS NOT NULL)
EXECUTE FUNCTION stint._unindex_finished();

CREATE OR REPLACE TRIGGER unindex_all AFTER TRUNCATE ON stint.finished_jobs
FOR EACH STATEMENT EXECUTE FUNCTION stint._unindex_finished();
-- +goose StatementEnd

-- sql/functions/order/_unpark.sql
-- +goose StatementBegin
-- Whatever takes a job out of a line inserts a row in stint._turns, in the same transaction, which asks the next
-- claim to unpark that line's first job. So a line with parked jobs is never stranded: it has an unparked first
-- job, a row in stint._turns, or a dead letter that holds it.
CREATE OR REPLACE FUNCTION stint._unpark(queue text, want integer) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    unparked bigint[] := '{}';
    turns tid[];
    seen integer := 0;
    began timestamptz := clock_timestamp();
    read_before bigint := pg_stat_get_xact_tuples_returned('stint._turns_pkey'::regclass);
    first_id bigint;
    most integer;
BEGIN
    SELECT t.id INTO first_id FROM stint._turns_from_floor(queue, began) AS t LIMIT 1;
    IF NOT FOUND OR NOT stint._lock_lines(queue) THEN
        RETURN NULL;
    END IF;
    -- An old snapshot keeps the turns that were taken. A turn may commit late and below the floor, so that soon lapses.
    IF pg_stat_get_xact_tuples_returned('stint._turns_pkey'::regclass) > read_before + 1500 THEN
        INSERT INTO stint._floors (id, until, queue, line)
        SELECT first_id - 200, coalesce(f.until, began + lasts), queue, stint._digest('')
        FROM least(greatest(20 * (clock_timestamp() - began), '200 ms'), '30 seconds') AS lasts
        LEFT JOIN stint._floor(queue, '') AS f ON f.until BETWEEN began AND began + interval '1 minute';
    END IF;

    -- Many turns may find nothing to unpark.
    WHILE cardinality(unparked) < want AND seen < want + 1000 LOOP
        most := want - cardinality(unparked);
        turns := ARRAY(SELECT t.ctid FROM stint._turns AS t WHERE t.queue = queue AND t.id >= first_id AND NOT t.blocked
                       ORDER BY t.id LIMIT most);
        EXIT WHEN turns = '{}';
        unparked := unparked || stint._take_turns(queue, turns);
        seen := seen + cardinality(turns);
        EXIT WHEN cardinality(turns) < most;
    END LOOP;

    -- A turn is blocked while an open transaction has locked the job to unpark. Any number may stay so for minutes,
    -- so each claim retries only a sample of those, after the others.
    FOR turns IN
        SELECT ARRAY[t.ctid] FROM stint._turns AS t
        WHERE cardinality(unparked) < want AND t.queue = queue AND t.id >= first_id AND t.blocked
        ORDER BY random() LIMIT 100
    LOOP
        unparked := unparked || stint._take_turns(queue, turns);
        EXIT WHEN cardinality(unparked) >= want;
    END LOOP;
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._unpark IS
    'Lets the first job of each line that has moved be claimed, and returns up to want of their ids.';
-- +goose StatementEnd

-- sql/functions/dead/_unquote.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._unquote(follow_ups bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    blank constant jsonb := '{"last_error": ""}';
BEGIN
    -- A follow-up may be moving between tables, so look until none is left.
    WHILE EXISTS (SELECT FROM stint.all_jobs AS a
                  WHERE a.id = ANY (follow_ups) AND a.payload ->> 'last_error' <> '') LOOP
        UPDATE stint.jobs AS j SET payload = j.payload || blank, _bytes = octet_length((j.payload || blank)::text)
        WHERE j.id = ANY (follow_ups);
        UPDATE stint.dead_letters AS d SET payload = d.payload || blank WHERE d.id = ANY (follow_ups);
        UPDATE stint.finished_jobs AS f SET payload = f.payload || blank WHERE f.id = ANY (follow_ups);
    END LOOP;
    -- One that was replayed with a new payload left its old one here.
    UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
    WHERE a.job_id = ANY (follow_ups) AND a.details #>> '{old_payload,last_error}' <> '';
END
$$;

COMMENT ON FUNCTION stint._unquote IS 'Scrubs from on_dead follow-ups the errors of the jobs that they are about.';
-- +goose StatementEnd

-- sql/functions/end/_unrecorded_late.sql
-- +goose StatementBegin
-- The effect succeeded, its OnSuccess failed, and meanwhile stint._rescue made the job a dead letter with an
-- unknown outcome. The outcome is now known, but the job must not count as finished with its OnSuccess undone.
CREATE OR REPLACE FUNCTION stint._unrecorded_late(job_id bigint, verdict jsonb) RETURNS text
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'outcome_unknown' FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.dead_letters AS d
        SET reason = 'unrecorded', result = verdict -> 'result', last_error = verdict ->> 'error',
            _cause = stint._cause(verdict ->> 'error')
        WHERE d.id = job_id;
        PERFORM stint._withdraw_follow_up(job_id), stint._track_children(ARRAY[job_id], dead => true);
        RETURN 'dead';
    END IF;
    RETURN coalesce(
        (SELECT 'busy' FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'outcome_unknown'), 'lost');
END
$$;

COMMENT ON FUNCTION stint._unrecorded_late IS
    'Records the verdict unrecorded of an attempt whose lease was lost, and answers as stint._settle does.';
-- +goose StatementEnd

-- sql/functions/schedules/_until_tick.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._until_tick(after timestamptz) RETURNS double precision
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- As in stint._due_schedules, a schedule that the clock has gone back on is due.
    IF after = '-infinity' AND clock_timestamp() + interval '1 minute' <
       (SELECT max(greatest(s._planned_at, s.last_tick)) FROM stint.schedules AS s WHERE s.next_at IS NOT NULL) THEN
        RETURN 0;
    END IF;
    RETURN least(3600, (SELECT extract(epoch FROM min(s.next_at) - clock_timestamp())
                        FROM stint.schedules AS s WHERE s.next_at > after));
END
$$;

COMMENT ON FUNCTION stint._until_tick IS
    'Seconds until the first tick after a given time, and an hour at most. Negative if that tick is due. '
    'Access: worker.';
-- +goose StatementEnd

-- sql/functions/repair/_version.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._version() RETURNS integer
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    RETURN 4;
END
$$;

COMMENT ON FUNCTION stint._version IS
    'The schema''s version, for a schema-only dump, which lacks the rows of stint._migrations.';
-- +goose StatementEnd

-- sql/functions/inspect/_wait_facts.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._wait_facts(of_id bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    facts jsonb := '{}';
BEGIN
    IF EXISTS (SELECT FROM stint._blockers AS e WHERE e.job_id = of_id) THEN
        SELECT jsonb_build_object('blockers', jsonb_object_agg(c.state, c.jobs),
                                  'regardless', stint._extras_of(of_id) ? 'regardless')
        INTO facts
        FROM (SELECT b.state, count(*) AS jobs FROM stint.blockers AS b WHERE b.job_id = of_id GROUP BY b.state) AS c;
    END IF;
    IF EXISTS (SELECT FROM stint._blockers AS e WHERE e.blocker_id = of_id) THEN
        facts := facts || jsonb_build_object(
            'waiters', (SELECT count(*) FROM stint._blockers AS e WHERE e.blocker_id = of_id),
            'waiter_ids', ARRAY(
                SELECT e.job_id FROM stint._blockers AS e WHERE e.blocker_id = of_id ORDER BY e.job_id LIMIT 10));
    END IF;
    RETURN facts || coalesce((
        SELECT jsonb_strip_nulls(jsonb_build_object(
            'awaits', w._extras -> 'awaits',
            'undoing', coalesce(w._extras -> 'undoing' -> 'state', w._extras -> 'undoing' -> 'reason')))
        FROM stint._waiting_jobs AS w WHERE w.id = of_id), '{}');
END
$$;

COMMENT ON FUNCTION stint._wait_facts IS
    'A job''s blockers counted by state, its waiters, and what it waits for as a flow, as fields for stint._get.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._wait_in_group;

-- sql/functions/limits/_wait_in_group.sql
-- +goose StatementBegin
-- Shares a limit group's places among its queues. The queue whose job has just ended is always the first to ask for
-- that place again, and would keep it for as long as it had jobs. So a queue that is refused joins a waiting list,
-- and one place is reserved for each queue on it. Its worker may have gone, so a reservation soon lapses.
-- The list is bounded, since each claim rewrites it. joined is false if it is full, and null if there was no need.
CREATE OR REPLACE FUNCTION stint._wait_in_group(
    state stint._limits, queue text, places integer, now timestamptz, announce boolean,
    OUT jobs integer, OUT joined boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    line text[] := state.waiting;
    kept_since timestamptz := state.offered_at;
    ahead integer;
BEGIN
    -- The clock has been set back since.
    IF kept_since > now THEN
        kept_since := now;
    END IF;
    -- Another worker may have taken its last job.
    WHILE line[1] <> queue AND (SELECT true FROM stint.jobs AS j
                                WHERE j.queue = line[1] AND NOT j._parked AND j._lease_token IS NULL LIMIT 1) IS NULL
          AND (SELECT true FROM stint._turns AS t WHERE t.queue = line[1] LIMIT 1) IS NULL LOOP
        line := line[2:];
        kept_since := NULL;
    END LOOP;
    IF kept_since < now - interval '250 milliseconds' AND line[1] <> queue THEN
        line := line[2:];
        kept_since := NULL;
    END IF;
    ahead := coalesce(array_position(line, queue) - 1, cardinality(line));

    IF places > ahead THEN
        line := array_remove(line, queue);
    ELSIF queue <> ALL (line) THEN
        joined := cardinality(line) < 128;
        line := CASE WHEN joined THEN line || queue ELSE line END;
    END IF;
    IF ahead = 0 OR places <= 0 THEN
        kept_since := NULL;
    ELSIF kept_since IS NULL THEN
        kept_since := now;
        IF announce THEN
            PERFORM pg_notify('stint', line[1]);
        END IF;
    END IF;

    UPDATE stint._limits AS l SET waiting = line, offered_at = kept_since
    WHERE l.name = state.name AND (l.waiting, l.offered_at) IS DISTINCT FROM (line, kept_since);
    jobs := greatest(places - ahead, 0);
END
$$;

COMMENT ON FUNCTION stint._wait_in_group IS
    'How many of a limit group''s free places one of its queues may take, and whether it has joined the list. '
    'The caller has locked the group''s state.';
-- +goose StatementEnd

-- sql/functions/flow/_wait_is_over.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._wait_is_over(s stint._steps) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    step integer;
BEGIN
    IF s.state <> 'waiting' OR s.deadline <= clock_timestamp() THEN
        RETURN true;
    END IF;
    FOREACH step IN ARRAY coalesce(s.awaits, '{}') LOOP
        IF stint._answered(s.job_id, step) THEN
            RETURN true;
        END IF;
    END LOOP;
    IF s.signals IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM stint._signals AS g
                   WHERE g.job_id = s.job_id AND g.name = ANY (s.signals) AND g.read_by IS NULL);
END
$$;

COMMENT ON FUNCTION stint._wait_is_over IS 'Whether stint._resume_flow would find an outcome for this step.';
-- +goose StatementEnd

-- sql/functions/wait/_waits_busy.sql
-- +goose StatementBegin
-- A note that a lock has put off may stay so for minutes, and counts only for its own job's queue.
CREATE OR REPLACE FUNCTION stint._waits_busy(queues text[], now timestamptz) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (SELECT true FROM stint._waiting_jobs AS w WHERE w.queue = ANY (queues) LIMIT 1) IS NOT NULL AND EXISTS (
        SELECT FROM stint._wait_notes AS n
        WHERE n.due_at <= now + interval '2 seconds' AND CASE
            WHEN n.tries = 0 THEN n.due_at <= now OR n.kind <> 'alarm'
            ELSE (SELECT w.queue FROM stint._waiting_jobs AS w WHERE w.id = n.job_id) = ANY (queues) END);
END
$$;

COMMENT ON FUNCTION stint._waits_busy IS 'Whether a note may be about to release a job of one of these queues.';
-- +goose StatementEnd

-- sql/functions/enqueue/_wake.sql
-- +goose StatementBegin
-- Tells idle workers that there is a new job; they answer with stint._claim_plain or stint._look.
--
-- NOTIFY holds a server-wide lock through its commit, which would make producers commit one at a time. So of those
-- committing at once only the one that gets an advisory lock notifies, and the workers it wakes poll a few more
-- times to find the others' jobs. The lock is taken at commit, and its key is the second in which the transaction
-- began, so one that is slow to commit suppresses notifications only briefly.
--
-- This runs as the producer, with the producer's search_path, so every name is qualified.
CREATE OR REPLACE FUNCTION stint._wake() RETURNS trigger
LANGUAGE plpgsql
AS $$
DECLARE
    -- One expression and no PERFORM, which would start a query in the middle of every commit.
    notified boolean := CASE
        -- A transaction that has notified cannot be prepared for two-phase commit.
        WHEN pg_catalog.current_setting('stint.notify', true) OPERATOR(pg_catalog.=) 'off' THEN false
        WHEN pg_catalog.pg_try_advisory_xact_lock(
            1937008945, pg_catalog.hashfloat8(pg_catalog.floor(pg_catalog.date_part('epoch', pg_catalog.now()))))
        THEN pg_catalog.pg_notify('stint', NEW.queue) IS NOT NULL
    END;
BEGIN
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._wake IS 'Wakes workers when a job commits, unless stint.notify is off.';

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'stint.jobs'::regclass AND tgname = 'wake') THEN
        CREATE CONSTRAINT TRIGGER wake AFTER INSERT ON stint.jobs DEFERRABLE INITIALLY DEFERRED
        FOR EACH ROW WHEN (NEW._wakes) EXECUTE FUNCTION stint._wake();
    END IF;
END
$$;
-- +goose StatementEnd

-- sql/functions/bulk/_was_erased.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._was_erased(f stint.finished_jobs) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF f._extras ? 'erased' OR f.payload <> '{}' THEN
        RETURN (f._extras ? 'erased') IS TRUE;
    END IF;
    -- Schema version 2 recorded an erasure only here.
    RETURN EXISTS (SELECT FROM stint.audit_log AS a WHERE a.job_id = f.id AND a.action = 'erase');
END
$$;

COMMENT ON FUNCTION stint._was_erased IS 'Whether a finished job''s payload has been scrubbed.';
-- +goose StatementEnd

-- sql/functions/dead/_withdraw_follow_up.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint._withdraw_follow_up(dead_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    why constant text := format('job %s had its effect after all', dead_id);
    follow_up bigint;
BEGIN
    -- The row is locked while an open transaction cancels the follow-up, which must not hold a worker up.
    SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f
    WHERE f.job_id = dead_id AND f.succeeded_at IS NULL FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f WHERE f.job_id = dead_id;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    ELSIF stint._cancel_follow_up(follow_up, why) THEN
        DELETE FROM stint._follow_ups AS f WHERE f.job_id = dead_id;
        RETURN;
    ELSE
        -- stint._on_end deletes the row if the follow-up still ends with no effect.
        UPDATE stint._follow_ups AS f SET succeeded_at = clock_timestamp() WHERE f.job_id = dead_id;
    END IF;

    -- A transactional attempt rolls back when it is stopped. An outside one would be left half done.
    WITH stoppable AS (
        SELECT j.id, j.queue FROM stint.jobs AS j
        WHERE j.id = follow_up AND (j._guarantee = 't' OR NOT stint._follow_up_started(follow_up))
    ), requested AS (
        INSERT INTO stint._cancellations (job_id) SELECT s.id FROM stoppable AS s
    )
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'cancel', s.queue, s.id, why, '{"answer": "requested"}' FROM stoppable AS s;
END
$$;

COMMENT ON FUNCTION stint._withdraw_follow_up IS
    'For a dead letter that turns out to have had its effect: '
    'cancels its follow-up, or notes for "stint doctor" that it is too late.';
-- +goose StatementEnd

-- sql/functions/claim/_worker_details.sql
-- +goose StatementBegin
-- It is null for most jobs, which keeps a claim's answer small.
--
-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._worker_details(j stint.jobs, delegated_token bigint) RETURNS jsonb
LANGUAGE sql STABLE
AS $$
    SELECT CASE
        WHEN delegated_token IS NOT NULL OR j.priority <> 0 OR NOT stint._is_plain(j) THEN jsonb_build_object(
            'lease', CASE WHEN delegated_token IS NOT NULL THEN stint._lease_text(j.id, delegated_token) END,
            'attempts', j.attempts, 'crashes', j.crashes, 'priority', j.priority,
            'possible_duplicate', j.possible_duplicate, 'max_attempts', j.max_attempts,
            'correlation_id', j.correlation_id, 'metadata', j.metadata, 'ordering_key', j.ordering_key,
            'tenant', j.tenant, 'debounce_key', j.debounce_key, 'checkpoint', j.checkpoint,
            'follows', j.ordering_key IS NOT NULL AND NOT j._head,
            'options', j.options, 'linked', j._extras ?| '{linked, parent}', 'flow', j._extras -> 'flow',
            'outbound_key', CASE WHEN j._extras IS NOT NULL THEN stint._outbound_key(j) END)
        WHEN j.ordering_key IS NOT NULL THEN jsonb_build_object(
            'ordering_key', j.ordering_key, 'follows', NOT j._head, 'tenant', j.tenant, 'linked', j._extras -> 'linked')
        WHEN num_nonnulls(j.tenant, j._extras) > 0
        THEN jsonb_build_object('tenant', j.tenant, 'linked', j._extras -> 'linked') END
$$;

COMMENT ON FUNCTION stint._worker_details IS
    'What a worker is told of a job that it has leased, beyond what every job has.';
-- +goose StatementEnd

-- sql/functions/end/acknowledge.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.acknowledge(lease text, result jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    job_id bigint := CASE WHEN lease ~ '^[0-9]{1,18}_' THEN split_part(lease, '_', 1) END;
    -- The ids that this transaction has acknowledged, each between commas.
    earlier text := coalesce(nullif(current_setting('stint.acknowledged', true), ''), ',');
    has_written boolean := pg_current_xact_id_if_assigned() IS NOT NULL;
    j record;
BEGIN
    IF octet_length(result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    IF strpos(earlier, ',' || job_id || ',') > 0 THEN
        UPDATE stint.finished_jobs AS f SET result = coalesce(result, f.result)
        WHERE f.id = job_id AND stint._lease_text(f.id, f._lease_token) = lease RETURNING f._extras INTO j;
        IF FOUND THEN
            PERFORM stint._track_children(ARRAY[job_id], dead => false) WHERE j._extras ? 'parent';
            RETURN;
        END IF;
    END IF;

    SELECT l._lease_token AS token, coalesce(l.correlation_id, l.id::text) AS correlation_id, l.tenant,
           (SELECT w.name FROM stint.workers AS w WHERE w.id = l.worker_id) AS worker
    INTO j FROM stint.jobs AS l WHERE l.id = job_id;
    IF (stint._lease_text(job_id, j.token) = lease) IS NOT TRUE THEN
        PERFORM stint._refuse_lease(lease, job_id);
    END IF;
    -- The jobs that it enqueues from here on inherit, as in a Go handler. The lock shows "stint doctor" since when
    -- a job has been waiting for this transaction.
    PERFORM stint._acknowledge(job_id, j.token, j.worker, 0, result),
            set_config('stint.acknowledged', earlier || job_id || ',', true),
            set_config('stint.correlation_id', j.correlation_id, true),
            set_config('stint.tenant', coalesce(j.tenant, ''), true),
            pg_try_advisory_xact_lock_shared(1937008962, (date_part('epoch', now())::bigint % 2147483648)::integer);

    IF NOT has_written THEN
        -- This has stint._check_not_alone run at the commit.
        SET CONSTRAINTS stint.not_alone DEFERRED;
        UPDATE stint.finished_jobs AS f SET _lease_token = f._lease_token
        WHERE f.id = job_id AND set_config('stint.acknowledged_in', hashtext(current_query())::text, true) IS NOT NULL;
    END IF;
END
$$;

COMMENT ON FUNCTION stint.acknowledge IS
    'Finishes a job in the transaction of its effect, or raises ST410 if the attempt has lost its lease. '
    'A further call in the same transaction sets the result. Access: producer.';
-- +goose StatementEnd

-- sql/functions/end/cancel.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.cancel(id bigint, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    answer text := 'cancelled';
    j stint.jobs;
    was_due boolean := EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = id AND l.run_at <= clock_timestamp());
BEGIN
    -- The caller's transaction may stay open, so it must not lock a row that a worker needs. A running job gets a
    -- request in stint._cancellations instead, which its worker learns of from stint._heartbeat.
    j := stint._take_idle(id);
    IF j.id IS NOT NULL THEN
        PERFORM stint._finish(j, 'cancelled', NULL);
        PERFORM stint._note_unrun(ARRAY[id]) WHERE was_due;
        IF j._extras ? 'flow' AND stint._state(id) = 'waiting' THEN
            answer := 'requested';
        END IF;
    ELSE
        SELECT * INTO j FROM stint._live_jobs AS l WHERE l.id = id;
        IF NOT FOUND THEN
            PERFORM stint._await_standby();
            RETURN CASE coalesce(stint._state(id), '')
                WHEN '' THEN 'not_found' WHEN 'cancelled' THEN 'cancelled' ELSE 'too_late' END;
        END IF;
        INSERT INTO stint._cancellations (job_id) VALUES (id);
        answer := 'requested';
    END IF;
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('cancel', j.queue, id, note, jsonb_build_object('answer', answer));
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.cancel IS
    'Cancels a job. Returns cancelled, requested (it is running and may yet finish, or is a flow that is being '
    'undone), too_late or not_found. Access: producer.';
-- +goose StatementEnd

-- sql/functions/limits/configure.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.configure(settings jsonb, note text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    before interval;
    after interval;
BEGIN
    settings := stint._read_settings('stint.settings', NULL, settings);
    after := settings ->> 'keep_audit';
    -- As in stint.configure_queue, a call that changes nothing waits for nobody.
    IF NOT settings ? 'keep_audit' OR after IS NOT DISTINCT FROM (SELECT s.keep_audit FROM stint.settings AS s) THEN
        RETURN;
    END IF;

    INSERT INTO stint.settings DEFAULT VALUES ON CONFLICT DO NOTHING;
    SELECT s.keep_audit INTO before FROM stint.settings AS s FOR UPDATE;
    UPDATE stint.settings AS s SET keep_audit = after WHERE s._only_row;
    INSERT INTO stint.audit_log (action, note, details)
    SELECT 'configure', note, jsonb_build_object(
        'before', jsonb_build_object('keep_audit', before), 'after', jsonb_build_object('keep_audit', after))
    WHERE after IS DISTINCT FROM before;
END
$$;

COMMENT ON FUNCTION stint.configure IS
    'Changes the settings named, which are columns of stint.settings; null resets one. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/limits/configure_queue.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.configure_queue(queue text, settings jsonb, note text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    queue_name constant text COLLATE "C" := queue;
    before stint.queues;
    after stint.queues;
BEGIN
    IF queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN
        PERFORM stint._refuse('queue');
    END IF;
    settings := stint._read_settings('stint.queues', queue_name COLLATE "default", settings);

    -- A worker that starts repeats its file's settings, and must not wait for an open transaction to do so.
    SELECT * INTO before FROM stint.queues AS q WHERE q.name = queue_name;
    IF FOUND AND jsonb_populate_record(before, settings) IS NOT DISTINCT FROM before THEN
        RETURN;
    END IF;

    INSERT INTO stint.queues (name) VALUES (queue_name) ON CONFLICT DO NOTHING;
    SELECT * INTO STRICT before FROM stint.queues AS q WHERE q.name = queue_name FOR UPDATE;
    after := jsonb_populate_record(before, settings);
    IF after IS NOT DISTINCT FROM before THEN
        RETURN;
    END IF;

    -- Claims skip a locked row of stint._limits, so this only makes a missing one, and leaves the rest to them.
    IF (after.max_running, after.max_running_per_tenant, after.rate, after.limit_group) IS DISTINCT FROM
       (before.max_running, before.max_running_per_tenant, before.rate, before.limit_group) THEN
        INSERT INTO stint._limit_changes (name)
        SELECT stint._limits_name(after.name, after.limit_group)
        UNION SELECT stint._limits_name(before.name, before.limit_group) WHERE before.limit_group IS NOT NULL;
        INSERT INTO stint._limits (name)
        SELECT n FROM stint._limits_name(after.name, after.limit_group) AS n
        WHERE NOT EXISTS (SELECT FROM stint._limits AS l WHERE l.name = n)
        ON CONFLICT DO NOTHING;
    END IF;
    EXECUTE format('UPDATE stint.queues SET %s WHERE name = ($1).name',
                   (SELECT string_agg(format('%1$I = ($1).%1$I', k), ', ') FROM jsonb_object_keys(settings) AS k))
    USING after;

    INSERT INTO stint.audit_log (action, queue, note, details)
    SELECT 'configure_queue', after.name, note, jsonb_build_object(
        'before', jsonb_object_agg(k, to_jsonb(before) -> k), 'after', jsonb_object_agg(k, to_jsonb(after) -> k))
    FROM jsonb_object_keys(settings) AS k;
    IF current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', '');
    END IF;
END
$$;

COMMENT ON FUNCTION stint.configure_queue IS
    'Changes the settings named, which are columns of stint.queues; null resets one. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/tenants/configure_tenant.sql
-- +goose StatementBegin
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
-- +goose StatementEnd

-- sql/functions/bulk/continue_bulk.sql
-- +goose StatementBegin
-- Each step commits with the run's position. So a run that is interrupted, or that two callers drive at once, acts on
-- each job once.
CREATE OR REPLACE FUNCTION stint.continue_bulk(id bigint, most integer DEFAULT 1000) RETURNS stint.bulk_runs
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    run stint.bulk_runs;
    ids bigint[];
    step record;
BEGIN
    SELECT * INTO run FROM stint.bulk_runs AS r WHERE r.id = id FOR UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'there is no bulk run %', id USING ERRCODE = 'ST404',
            HINT = 'A plan that has not started is kept for a day. Make another with stint.plan_bulk.';
    ELSIF (most >= 1) IS NOT TRUE THEN
        RAISE EXCEPTION 'most must be at least 1' USING ERRCODE = 'ST400', HINT = 'A step takes up to 1,000 jobs.';
    ELSIF run.finished_at IS NOT NULL THEN
        RETURN run;
    ELSIF run.started_at IS NULL THEN
        -- The filter of an erasure may spell out what is to be erased.
        INSERT INTO stint.audit_log AS a (action, queue, note, details)
        VALUES ('bulk_' || run.action, run.filter ->> 'queue', run.note, run.options || jsonb_build_object(
            'run', id, 'total', run.total, 'filter', CASE WHEN run.action <> 'erase' THEN run.filter
                ELSE (SELECT jsonb_agg(k) FROM jsonb_object_keys(run.filter) AS k) END))
        RETURNING a.id, a.at INTO run._entry, run.started_at;
    END IF;

    SELECT p.ids INTO ids FROM stint._bulk_parts AS p WHERE p.run_id = id AND p.part = run._part;
    IF FOUND THEN
        most := least(most, cardinality(ids) - run._taken);
        step := stint._bulk_step(run, ids[run._taken + 1:run._taken + most]);
        run.done := run.done + step.done;
        run.skipped := run.skipped + most - step.done - cardinality(step.again);
        run._taken := (run._taken + most) % cardinality(ids);
        run._part := run._part + (run._taken = 0)::integer;
        INSERT INTO stint._bulk_parts (run_id, part, ids)
        SELECT id, max(p.part) + 1, step.again FROM stint._bulk_parts AS p
        WHERE p.run_id = id HAVING step.again <> '{}';
    END IF;

    IF run.done + run.skipped = run.total THEN
        IF run.action = 'erase' THEN
            run.missed := stint._finish_erasure(run);
            run.filter := NULL;
        END IF;
        DELETE FROM stint._bulk_parts AS p WHERE p.run_id = id;
        UPDATE stint.audit_log AS a SET details = a.details || jsonb_build_object('done', run.done)
        WHERE a.id = run._entry;
        run.finished_at := clock_timestamp();
        run._key := NULL;
    END IF;
    UPDATE stint.bulk_runs AS r
    SET filter = run.filter, done = run.done, skipped = run.skipped, missed = run.missed, started_at = run.started_at,
        stepped_at = clock_timestamp(), finished_at = run.finished_at, _key = run._key, _entry = run._entry,
        _part = run._part, _taken = run._taken
    WHERE r.id = id RETURNING * INTO run;
    RETURN run;
END
$$;

COMMENT ON FUNCTION stint.continue_bulk IS
    'Acts on the next jobs of a bulk run, up to 1,000, and returns its row. '
    'Call it, a transaction each time, until finished_at is set. Access: operator.';
-- +goose StatementEnd

-- sql/functions/dead/discard.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.discard(id bigint, force boolean DEFAULT false, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT r.answer FROM stint._discard(ARRAY[discard.id], force, note COLLATE "default", NULL, NULL) AS r);
END
$$;

COMMENT ON FUNCTION stint.discard IS
    'Gives up on a dead letter, and frees its key unless it may have been sent. '
    'Returns discarded, needs_force, not_dead or not_found. Access: operator.';
-- +goose StatementEnd

-- sql/functions/enqueue/enqueue.sql
-- +goose StatementBegin
-- A job's way through these functions starts here:
--   enqueue/  stint._new_job checks the arguments, stint._add_job takes the idempotency key, and stint._insert_job
--             writes the row to stint.jobs. At commit, stint._wake notifies the workers.
--   claim/    A worker finds due jobs with stint._look and leases them with stint._claim. While their handlers
--             run, stint._heartbeat renews the leases.
--   end/      On success, stint._acknowledge moves the row to stint.finished_jobs. On failure, stint._settle
--             schedules a retry or makes a dead letter. If the worker dies, stint._rescue does that for it.
-- Functions named _plain are fast paths for jobs with no options, and leave anything else to the general ones.
CREATE OR REPLACE FUNCTION stint.enqueue(
    queue text,
    payload jsonb DEFAULT '{}',
    idempotency_key text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL,
    priority integer DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    metadata jsonb DEFAULT NULL,
    ordering_key text DEFAULT NULL,
    tenant text DEFAULT NULL,
    debounce_key text DEFAULT NULL,
    options jsonb DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- The fast path returns null when it cannot take the job, and only then does the general one run.
    -- COLLATE is there because a function inherits the collation of its arguments. That may be the collation of a
    -- column in the caller's query, which would clash with that of our tables.
    RETURN coalesce(
        CASE WHEN num_nonnulls(run_at, priority, max_attempts, correlation_id, metadata, ordering_key, tenant,
                               debounce_key, options) = 0
             THEN stint._enqueue_plain(queue COLLATE "default", payload, idempotency_key) END,
        (stint._add_job(stint._new_job(
            queue COLLATE "default", payload, idempotency_key, run_at, priority, max_attempts,
            correlation_id, metadata, ordering_key, tenant, debounce_key, options))).id);
END
$$;

COMMENT ON FUNCTION stint.enqueue IS
    'Enqueues a job in the caller''s transaction and returns its id, or that of the job that has its key. '
    'Access: producer.';
-- +goose StatementEnd

-- sql/functions/enqueue/enqueue_many.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.enqueue_many(jobs jsonb)
RETURNS TABLE (id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET plan_cache_mode = force_generic_plan
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    producer text := nullif(current_setting('application_name'), '');
    inherited text := nullif(current_setting('stint.correlation_id', true), '');
    inherited_tenant text := nullif(current_setting('stint.tenant', true), '');
    -- Whether any job has a debounce key or an option. Such jobs are placed one by one, and the rest at once.
    mixed boolean := stint._check_items(jobs);
    ids bigint[] := ARRAY(SELECT nextval('stint._job_ids') FROM generate_series(1, jsonb_array_length(jobs)));
    -- For each job, the id that the caller gets: its own from ids, or another if it is a duplicate.
    holders bigint[] := CASE WHEN jobs @? '$[*].idempotency_key' THEN stint._take_keys(jobs, ids) ELSE ids END;
    -- Only this row of the bulk insert fires stint._wake, since one notification is enough.
    first_new bigint := (SELECT min(n) FROM (
        SELECT i.n FROM stint._items(jobs, NULL) AS i
        WHERE mixed AND holders[i.n] = ids[i.n] AND i.debounce_key IS NULL AND i.options IS NULL
        UNION ALL SELECT n FROM generate_subscripts(ids, 1) AS n WHERE NOT mixed AND holders[n] = ids[n] LIMIT 1) AS f);
    now timestamptz := clock_timestamp();
    item record;
    j stint.jobs;
BEGIN
    IF octet_length(inherited_tenant) > 512 THEN
        PERFORM stint._refuse('tenant');
    END IF;
    INSERT INTO stint.jobs (id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer,
                            max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, _extras)
    SELECT ids[i.n], i.run_at, now, octet_length(i.payload::text), coalesce(i.priority, 0),
           stint._lane(i.priority, coalesce(i.tenant, inherited_tenant)), i.n = first_new, i.queue, i.payload, producer,
           i.max_attempts, i.idempotency_key, coalesce(i.correlation_id, inherited), i.metadata, i.ordering_key,
           coalesce(i.tenant, inherited_tenant),
           -- As in stint._inherit_tenant.
           CASE WHEN inherited_tenant IS NOT NULL AND i.tenant IS NULL AND i.idempotency_key IS NOT NULL
                THEN '{"inherited_tenant": true}'::jsonb END
    FROM stint._items(jobs, now) AS i
    WHERE holders[i.n] = ids[i.n] AND (NOT mixed OR i.debounce_key IS NULL AND i.options IS NULL);

    IF jobs @? '$[*].ordering_key' THEN
        PERFORM stint._join_lines(array_agg(i.queue), array_agg(i.ordering_key), array_agg(ids[i.n]))
        FROM stint._items(jobs, now) AS i;
    END IF;

    -- Sorted, so that two calls with the same keys cannot deadlock.
    FOR item IN
        SELECT * FROM stint._items(jobs, now) AS i WHERE mixed AND num_nonnulls(i.debounce_key, i.options) > 0
        ORDER BY i.queue COLLATE "C", i.debounce_key COLLATE "C", (i.options ->> 'unique_key') COLLATE "C", i.n
    LOOP
        j := stint._new_job(item.queue, item.payload, item.idempotency_key, item.run_at, item.priority,
                            item.max_attempts, item.correlation_id, item.metadata, item.ordering_key, item.tenant,
                            item.debounce_key, item.options, format('job %s: ', item.n));
        j.id := ids[item.n];
        IF holders[item.n] = j.id THEN
            holders[item.n] := stint._place_job(j, NULL);
        END IF;
    END LOOP;

    IF holders <> ids THEN
        PERFORM stint._key_holder(i.queue, i.idempotency_key, NULL, i.tenant)
        FROM stint._items(jobs, now) AS i WHERE holders[i.n] <> ids[i.n] AND i.idempotency_key IS NOT NULL;
        PERFORM stint._await_standby();
    END IF;
    IF pg_sequence_last_value('stint._depth_limited') IS NOT NULL THEN
        PERFORM stint._check_depth(q.name, ids[cardinality(ids)]) FROM stint.queues AS q
        WHERE q.max_depth IS NOT NULL AND q.name = ANY (ARRAY(
            SELECT DISTINCT i.queue FROM stint._items(jobs, now) AS i WHERE holders[i.n] = ids[i.n]));
    END IF;

    RETURN QUERY
    SELECT holders[i.n], holders[i.n] <> ids[i.n],
           -- Only a finished job loses its key, so one that has just vanished had succeeded.
           CASE WHEN holders[i.n] <> ids[i.n] OR mixed AND i.options IS NOT NULL
                THEN coalesce(stint._state(holders[i.n]), 'succeeded')
                WHEN i.run_at > now THEN 'scheduled' ELSE 'ready' END
    FROM stint._items(jobs, now) AS i ORDER BY i.n;
END
$$;

COMMENT ON FUNCTION stint.enqueue_many IS
    'Enqueues up to 100,000 jobs, all or none, and returns a row for each in input order. Each is an object with the '
    'arguments and the options of stint.enqueue, and may have a delay in place of run_at. Access: producer.';
-- +goose StatementEnd

-- sql/functions/dead/erase.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.erase(id bigint, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    state text COLLATE "C";
    queue text COLLATE "C";
    correlation text COLLATE "C";
    found_in record;
    follow_ups bigint[];
BEGIN
    -- The job may be moving between tables, so look until it is caught in one.
    LOOP
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        SELECT 'discard', d.queue, id, note, jsonb_build_object('reason', d.reason)
        FROM stint.dead_letters AS d WHERE d.id = id FOR UPDATE;
        state := stint._state(id);
        IF stint._is_live(state) THEN
            RETURN 'not_finished';
        END IF;
        found_in := stint._erase(ARRAY[id]);
        EXIT WHEN state IS NULL OR found_in.erased <> '{}';
    END LOOP;

    SELECT f.queue, coalesce(f.correlation_id, f.id::text) INTO queue, correlation
    FROM stint.finished_jobs AS f WHERE f.id = id;
    queue := coalesce(queue, (SELECT o.queue FROM stint._outcomes AS o WHERE o.job_id = id));
    -- The copies may outlive the job's own history.
    follow_ups := ARRAY(SELECT f.id FROM stint._quoting_follow_ups(correlation) AS f WHERE f.job_id = to_jsonb(id));
    IF state IS NULL AND NOT found_in.copied AND follow_ups = '{}' THEN
        RETURN 'not_found';
    END IF;
    -- stint._erase_at_commit scrubs the follow-ups that this lists.
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('erase', queue, id, note,
            CASE WHEN follow_ups <> '{}' THEN jsonb_build_object('follow_ups', follow_ups) END);
    RETURN 'erased';
END
$$;

COMMENT ON FUNCTION stint.erase IS
    'Scrubs a finished or dead job''s payload, errors, metadata, checkpoint, logs and result everywhere. '
    'A dead letter is discarded. The idempotency key is kept and still deduplicates. '
    'Returns erased, not_finished or not_found. Access: operator.';
-- +goose StatementEnd

-- sql/functions/control/find.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.find(queue text, key text, topic text DEFAULT NULL) RETURNS bigint
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    -- The arguments may have a column's collation, which would clash with the tables' own.
    of_queue text COLLATE "C" := queue;
    of_key text COLLATE "C" := key;
    of_topic text COLLATE "C" := topic;
BEGIN
    IF (octet_length(queue) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('queue');
    ELSIF topic IS NOT NULL THEN
        PERFORM stint._check_topic(of_topic);
    END IF;

    RETURN coalesce(
        -- One text may be a key of each kind. A live job comes first, and of a debounce key's jobs the newest.
        (SELECT h.id
         FROM (SELECT stint._key_owner(of_queue, of_key, of_topic)
               UNION ALL
               SELECT u.job_id FROM stint._unique_keys AS u
               WHERE u.queue = of_queue AND u.key = of_key AND u.topic = coalesce(of_topic, '')
               UNION ALL
               SELECT r.id FROM stint._rivals(of_queue, stint._debounce_slot(of_key, of_topic), NULL) AS r) AS h (id),
              stint._state(h.id) AS s (state)
         WHERE s.state IS NOT NULL ORDER BY stint._is_live(s.state) DESC, h.id DESC LIMIT 1),
        (SELECT e.job_id FROM stint._ended_keys AS e
         WHERE e.queue = of_queue AND e.key = of_key AND e.topic = coalesce(of_topic, '')
           AND stint._state(e.job_id) IS NOT NULL
         ORDER BY e.job_id DESC LIMIT 1));
END
$$;

COMMENT ON FUNCTION stint.find IS
    'The id of the job that holds an idempotency, unique or debounce key, else of the latest in the history that had '
    'it, else null. A published job''s key needs its topic. Access: producer, reader.';
-- +goose StatementEnd

-- sql/functions/access/grant_access.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.grant_access(role text, access text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF access IS NULL OR access NOT IN ('producer', 'worker', 'operator', 'reader') THEN
        RAISE EXCEPTION 'unknown access "%"', access
            USING ERRCODE = 'ST400', HINT = 'Give producer, worker, operator or reader.';
    END IF;
    PERFORM stint._record_roles();
    INSERT INTO stint._access (role, access) VALUES (pg_get_userbyid(stint._role(role)), access) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        INSERT INTO stint.audit_log (action, details)
        VALUES ('grant_access', jsonb_build_object('role', role, 'access', access));
    END IF;
    PERFORM stint._apply_grants();
END
$$;

COMMENT ON FUNCTION stint.grant_access IS
    'Lets a role act as a producer, worker, operator or reader, now and after later migrations. '
    'Only the schema''s owner may call it.';
-- +goose StatementEnd

-- sql/functions/bulk/matching.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.matching(filter jsonb) RETURNS SETOF stint.all_jobs
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
BEGIN
    filter := stint._read_filter(filter);
    RETURN QUERY SELECT * FROM stint._matching(filter);
END
$$;

COMMENT ON FUNCTION stint.matching IS
    'The rows of stint.all_jobs that a filter selects: by queue, state, tenant, correlation_id, since and until '
    '(when they were enqueued), and what their payload or metadata contains. Access: reader.';
-- +goose StatementEnd

-- sql/functions/limits/move_queue.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.move_queue(
    source text, target text, force boolean DEFAULT false, note text DEFAULT NULL
) RETURNS TABLE (moved bigint, running bigint, key_taken bigint, possible_duplicate bigint, in_line bigint)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    -- The arguments may have a column's collation, which would clash with the tables' own.
    old_queue text COLLATE "C" := source;
    new_queue text COLLATE "C" := target;
    locked bigint[];
    ids bigint[];
BEGIN
    IF (octet_length(source) BETWEEN 1 AND 128 AND octet_length(target) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('queue');
    ELSIF old_queue = new_queue THEN
        RAISE EXCEPTION 'a queue cannot be moved to itself' USING ERRCODE = 'ST400', HINT = 'Name two queues.';
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'a move must see the jobs that workers have just claimed' USING ERRCODE = 'ST400',
            HINT = 'Call it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    -- The locks of stint._lock_lines: no claim gives a job of either queue a turn until this commits.
    PERFORM pg_advisory_xact_lock(1937008946, least(hashtext(old_queue), hashtext(new_queue)));
    PERFORM pg_advisory_xact_lock(1937008946, greatest(hashtext(old_queue), hashtext(new_queue)));
    locked := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w WHERE w.queue = old_queue FOR UPDATE SKIP LOCKED);
    locked := locked || ARRAY(
        SELECT j.id FROM stint.jobs AS j WHERE j.queue = old_queue AND j._lease_token IS NULL FOR UPDATE SKIP LOCKED);

    FOR try IN 1 .. 10 LOOP
        SELECT array_agg(m.id) FILTER (WHERE m.obstacle IS NULL), count(*) FILTER (WHERE m.obstacle IS NULL),
               count(*) FILTER (WHERE m.obstacle = 'running'), count(*) FILTER (WHERE m.obstacle = 'key_taken'),
               count(*) FILTER (WHERE m.obstacle = 'possible_duplicate'), count(*) FILTER (WHERE m.obstacle = 'in_line')
        INTO ids, moved, running, key_taken, possible_duplicate, in_line
        FROM stint._move_obstacles(old_queue, new_queue, force, locked) AS m;
        BEGIN
            PERFORM stint._move_jobs(old_queue, new_queue, ids, note COLLATE "default");
            EXIT;
        EXCEPTION WHEN unique_violation THEN
            -- A producer has just given one of the keys to a job of the target.
            IF try = 10 THEN
                RAISE;
            END IF;
        END;
    END LOOP;

    IF moved > 0 AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', target);
    END IF;
    RETURN NEXT;
END
$$;

COMMENT ON FUNCTION stint.move_queue IS
    'Moves a queue''s jobs that are not running, with their keys, to another. '
    'Returns how many moved, and how many stayed for each reason; force moves possible duplicates too. '
    'Access: operator.';
-- +goose StatementEnd

-- sql/functions/bulk/plan_bulk.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.plan_bulk(
    action text, filter jsonb, options jsonb DEFAULT NULL, note text DEFAULT NULL, key text DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    run stint.bulk_runs := stint._read_bulk(action COLLATE "default", filter, options);
    request bytea := sha256(convert_to(jsonb_build_array(
        action, coalesce(to_jsonb(key), jsonb_build_array(filter, coalesce(options, '{}'))))::text, 'UTF8'));
BEGIN
    SELECT r.id INTO run.id FROM stint.bulk_runs AS r
    WHERE r._key = request AND r.started_at IS NOT NULL ORDER BY r.id LIMIT 1;
    IF FOUND THEN
        RETURN run.id;
    END IF;

    INSERT INTO stint.bulk_runs AS r (action, filter, options, note, _key)
    VALUES (run.action, run.filter, run.options, note, request) RETURNING r.id INTO run.id;
    WITH scope AS MATERIALIZED (
        SELECT * FROM stint._scope(run)
    ), parts AS (
        INSERT INTO stint._bulk_parts (run_id, part, ids)
        SELECT run.id, t.n / 1000, array_agg(t.id ORDER BY t.id)
        FROM (SELECT s.id, row_number() OVER (ORDER BY s.id) - 1 AS n FROM scope AS s WHERE s.left_out IS NULL) AS t
        GROUP BY 2
    ), counts AS (
        SELECT s.queue, s.state, s.left_out, count(*) FROM scope AS s GROUP BY 1, 2, 3
    )
    UPDATE stint.bulk_runs AS r
    SET groups = (SELECT coalesce(jsonb_agg(c ORDER BY c.queue, c.state, c.left_out NULLS FIRST), '[]')
                  FROM counts AS c),
        total = (SELECT coalesce(sum(c.count), 0) FROM counts AS c WHERE c.left_out IS NULL)
    WHERE r.id = run.id;
    RETURN run.id;
END
$$;

COMMENT ON FUNCTION stint.plan_bulk IS
    'Fixes the jobs that a cancel, reschedule, rerun or erase will take, and returns the id of its row of '
    'stint.bulk_runs. It changes no job. If the same request, or one with the same key, has started and not finished, '
    'it returns that one. Access: operator.';
-- +goose StatementEnd

-- sql/functions/bulk/preview_bulk.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.preview_bulk(action text, filter jsonb, options jsonb DEFAULT NULL)
RETURNS TABLE (queue text, state text, left_out text, count bigint)
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT s.queue, s.state, s.left_out, count(*)
    FROM stint._scope(stint._read_bulk(action COLLATE "default", filter, options)) AS s
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3 NULLS FIRST;
END
$$;

COMMENT ON FUNCTION stint.preview_bulk IS
    'What stint.plan_bulk would take now, and in the rows with a left_out what it would not. Access: reader.';
-- +goose StatementEnd

-- sql/functions/enqueue/publish.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.publish(
    topic text,
    payload jsonb DEFAULT '{}',
    idempotency_key text DEFAULT NULL,
    run_at timestamptz DEFAULT NULL,
    priority integer DEFAULT NULL,
    max_attempts integer DEFAULT NULL,
    correlation_id text DEFAULT NULL,
    metadata jsonb DEFAULT NULL,
    ordering_key text DEFAULT NULL,
    tenant text DEFAULT NULL,
    debounce_key text DEFAULT NULL,
    options jsonb DEFAULT NULL
) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT count(*)
            FROM stint._publish(topic COLLATE "default", payload, idempotency_key, run_at, priority, max_attempts,
                                correlation_id, metadata, ordering_key, tenant, debounce_key, NULL, options) AS p
            WHERE NOT p.duplicate);
END
$$;

COMMENT ON FUNCTION stint.publish IS
    'Enqueues a job for each queue that subscribes to a topic, in the caller''s transaction, '
    'and returns how many are new. Access: producer.';
-- +goose StatementEnd

-- sql/functions/flow/repair_step.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.repair_step(id bigint, step text, result jsonb, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    queue text;
    s stint._steps;
BEGIN
    IF octet_length(result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    SELECT d.queue INTO queue FROM stint.dead_letters AS d WHERE d.id = id AND d.reason <> 'undone' FOR UPDATE;
    IF NOT FOUND AND stint._lock_unleased(ARRAY[id], wait => true) <> '{}' THEN
        SELECT j.queue INTO queue FROM stint._live_jobs AS j WHERE j.id = id;
    END IF;
    IF queue IS NULL THEN
        RETURN CASE WHEN stint._state(id) IS NULL THEN 'not_found'
                    WHEN stint._is_live(stint._state(id)) THEN 'running' ELSE 'too_late' END;
    END IF;

    SELECT * INTO s FROM stint._steps AS l WHERE l.job_id = id AND l.name = step;
    IF NOT FOUND OR s.kind = 'call_many' OR s.state NOT IN ('done', 'begun', 'erased') THEN
        RETURN CASE WHEN FOUND THEN 'no_result' ELSE 'no_step' END;
    END IF;
    UPDATE stint._steps AS l
    SET state = 'done', result = result, finished_at = coalesce(l.finished_at, clock_timestamp())
    WHERE l.job_id = id AND l.seq = s.seq;
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('repair_step', queue, id, note, jsonb_build_object('step', step, 'old_payload', s.result));
    RETURN 'repaired';
END
$$;

COMMENT ON FUNCTION stint.repair_step IS
    'Replaces the result of a flow''s step, and keeps the old one in the audit log. Returns repaired, running, '
    'too_late, not_found, no_step, or no_result (the step is waiting, has failed, or has many children). '
    'Access: operator.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint.replay;

-- sql/functions/dead/replay.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.replay(
    id bigint, payload jsonb DEFAULT NULL, force boolean DEFAULT false, note text DEFAULT NULL,
    new_outbound_key boolean DEFAULT false
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
DECLARE
    outside boolean := (SELECT d._guarantee <> 't' FROM stint.dead_letters AS d WHERE d.id = replay.id);
    answer text := (SELECT r.answer FROM stint._replay(
        ARRAY[replay.id], payload, force, note COLLATE "default", NULL, NULL, new_outbound_key) AS r);
BEGIN
    IF answer = 'replayed' AND outside AND payload IS NOT NULL AND new_outbound_key IS NOT TRUE THEN
        RAISE WARNING 'job % has a new payload but keeps its outbound key', replay.id
            USING HINT = 'If the service refuses a known key with a new body, replay with new_outbound_key => true.';
    END IF;
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.replay IS
    'Makes a dead letter a job again, with its id, keys and options, fresh attempts, and a new payload or outbound '
    'key if asked. Returns replayed, needs_force, key_taken, undone, not_dead or not_found. Access: operator.';
-- +goose StatementEnd

-- sql/functions/control/reschedule.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.reschedule(
    id bigint, run_at timestamptz DEFAULT NULL, priority integer DEFAULT NULL, note text DEFAULT NULL
) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET TimeZone = 'UTC'
AS $$
#variable_conflict use_variable
DECLARE
    state text;
    answer text;
    was record;
BEGIN
    PERFORM stint._check_reschedule(run_at, priority);
    -- It may lose its lease, or be replayed, between the two looks.
    WHILE stint._lock_unleased(ARRAY[id], wait => true) = '{}' LOOP
        state := stint._state(id);
        CONTINUE WHEN state IN ('waiting', 'scheduled', 'ready');
        RETURN CASE WHEN state IS NULL THEN 'not_found' WHEN state = 'running' THEN 'running' ELSE 'too_late' END;
    END LOOP;

    SELECT j.queue, j.run_at, j.priority, j.options ->> 'expires_at' AS expires_at INTO was
    FROM stint._live_jobs AS j WHERE j.id = id;
    SELECT r.answer INTO answer FROM stint._reschedule(ARRAY[id], run_at, priority) AS r;
    IF answer = 'expires_first' THEN
        RAISE EXCEPTION 'job % would expire before it is due', id USING ERRCODE = 'ST400',
            HINT = format('Give a run_at up to its expiry, %s, or cancel it and enqueue a new job.', was.expires_at);
    ELSIF answer = 'rescheduled' THEN
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('reschedule', was.queue, id, note, jsonb_strip_nulls(jsonb_build_object(
            'run_at', run_at, 'priority', priority, 'old_run_at', was.run_at, 'old_priority', was.priority)));
    END IF;
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint.reschedule IS
    'Gives a job that holds no lease a new time, a new priority or both; a null leaves that value as it is. '
    'Returns rescheduled, running, too_late or not_found. Access: producer.';
-- +goose StatementEnd

-- sql/functions/dead/resolve.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.resolve(id bigint, result jsonb DEFAULT NULL, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (SELECT r.answer FROM stint._resolve(ARRAY[resolve.id], result, note COLLATE "default", NULL, NULL) AS r);
END
$$;

COMMENT ON FUNCTION stint.resolve IS
    'Finishes a dead letter as succeeded without running it, for a job that did happen. '
    'Returns resolved, undone, not_dead or not_found. Access: operator.';
-- +goose StatementEnd

-- sql/functions/access/revoke_access.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.revoke_access(role text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target regrole := to_regrole(quote_ident(role));
BEGIN
    PERFORM stint._record_roles();
    -- After a restore, a role may be recorded that does not exist.
    DELETE FROM stint._access AS a WHERE a.role = revoke_access.role::name::text COLLATE "C";
    IF NOT FOUND THEN
        PERFORM stint._role(role);
        RETURN;
    END IF;
    -- The owner would lose the use of its own schema.
    IF target <> stint._role(current_user) THEN
        EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stint FROM %s', target);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA stint FROM %s', target);
        EXECUTE format('REVOKE ALL ON SCHEMA stint FROM %s', target);
    END IF;
    INSERT INTO stint.audit_log (action, details) VALUES ('revoke_access', jsonb_build_object('role', role));
END
$$;

COMMENT ON FUNCTION stint.revoke_access IS
    'Takes back all that stint.grant_access gave a role. Only the schema''s owner may call it.';
-- +goose StatementEnd

-- sql/functions/flow/signal.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.signal(id bigint, name text, payload jsonb DEFAULT NULL, key text DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    earlier integer := coalesce(nullif(current_setting('stint.signals', true), ''), '0');
    can_go_on boolean;
BEGIN
    IF (octet_length(name) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('signal_name');
    ELSIF octet_length(key) NOT BETWEEN 1 AND 512 THEN
        PERFORM stint._refuse('signal_key');
    ELSIF octet_length(payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;
    -- See stint._no_open_signal. Postgres has room for only so many locks, so a long run of signals shares one.
    PERFORM CASE WHEN earlier < 100 THEN pg_advisory_xact_lock_shared(1937008963, hashint8(id))
                 ELSE pg_advisory_xact_lock_shared(1937008961, 0) END,
            set_config('stint.signals', (earlier + 1)::text, true);

    IF EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = id AND g.key = key) THEN
        PERFORM stint._await_standby();
        RETURN 'duplicate';
    END IF;
    can_go_on := (SELECT (j._extras ? 'undoing') IS NOT TRUE FROM stint._live_jobs AS j WHERE j.id = id
                  UNION ALL SELECT d.reason <> 'undone' FROM stint.dead_letters AS d WHERE d.id = id LIMIT 1);
    IF can_go_on IS NOT TRUE THEN
        RETURN CASE WHEN stint._state(id) IS NULL THEN 'not_found' ELSE 'too_late' END;
    ELSIF EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = id AND g.read_by IS NULL OFFSET 999) THEN
        PERFORM stint._refuse('signals_unread', format('job %s: ', id));
    END IF;

    INSERT INTO stint._signals (job_id, sent_at, name, key, payload) VALUES (id, clock_timestamp(), name, key, payload)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN 'duplicate';
    END IF;
    INSERT INTO stint._wait_notes (kind, job_id, queue) VALUES ('flow', id, '');
    RETURN 'sent';
END
$$;

COMMENT ON FUNCTION stint.signal IS
    'Sends a flow a signal, which commits with this transaction and is kept until the flow awaits it. '
    'Returns sent, duplicate (this flow was sent that key before), too_late or not_found. Access: producer.';
-- +goose StatementEnd

-- sql/functions/enqueue/subscribe.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.subscribe(topic text, queue text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_topic(topic);
    IF queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN
        PERFORM stint._refuse('queue');
    END IF;
    INSERT INTO stint.subscriptions (topic, queue) VALUES (topic, queue) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN false;
    END IF;
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('subscribe', queue, jsonb_build_object('topic', topic));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint.subscribe IS
    'Gives a queue a job for all that is published to a topic from now on. '
    'Returns false if it was subscribed already. Access: operator, worker.';
-- +goose StatementEnd

-- sql/functions/enqueue/unsubscribe.sql
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION stint.unsubscribe(topic text, queue text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM stint.subscriptions AS s
    WHERE s.topic = unsubscribe.topic COLLATE "C" AND s.queue = unsubscribe.queue COLLATE "C";
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN false;
    END IF;
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('unsubscribe', queue, jsonb_build_object('topic', topic));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint.unsubscribe IS
    'Ends a subscription, and leaves the jobs that it has made. Returns false if there was none. '
    'Access: operator, worker.';
-- +goose StatementEnd

-- sql/views/_blocker_facts.sql
-- +goose StatementBegin
-- Read with "WHERE id = ... LIMIT 1", which stops at the first table that has the job. written_by is the transaction
-- that wrote a live job's row. fleeting says that retention may be deleting a finished job's, or may do so unseen by
-- stint._keep_blockers.
CREATE OR REPLACE VIEW stint._blocker_facts AS
SELECT f.id, f.queue, f.state, f.result, NULL::text AS reason, f.errors -> -1 ->> 'error' AS last_error,
       f.tenant, f.debounce_key, NULL::xid AS written_by, f.xmax <> '0'::xid AS fleeting
FROM stint.finished_jobs AS f
UNION ALL
SELECT j.id, j.queue,
       CASE WHEN j.leased_until IS NOT NULL THEN 'running'
            WHEN j.run_at > statement_timestamp() THEN 'scheduled' ELSE 'ready' END,
       NULL, NULL, j.errors -> -1 ->> 'error', j.tenant, j.debounce_key, j.xmin, false
FROM stint.jobs AS j
UNION ALL
SELECT w.id, w.queue, 'waiting', NULL, NULL, NULL, w.tenant, w.debounce_key, w.xmin, false
FROM stint._waiting_jobs AS w
UNION ALL
SELECT d.id, d.queue, 'dead', d.result, d.reason, d.last_error, d.tenant, d.debounce_key, NULL, false
FROM stint.dead_letters AS d
UNION ALL
SELECT o.job_id, o.queue, o.state, o.result, NULL, NULL, o.tenant, NULL, NULL, true
FROM stint._outcomes AS o
UNION ALL
SELECT c.job_id, c.queue, c.state, c.result, NULL, NULL, c.tenant, NULL, NULL, false
FROM stint._blocker_outcomes AS c;

COMMENT ON VIEW stint._blocker_facts IS 'What a waiter needs to know of a job, wherever that is still recorded.';
-- +goose StatementEnd

-- sql/views/_live_jobs.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint._live_jobs AS
SELECT * FROM stint.jobs UNION ALL SELECT * FROM stint._waiting_jobs;

COMMENT ON VIEW stint._live_jobs IS 'Every live job, read in one snapshot, so that none is missed as it is released.';
-- +goose StatementEnd

-- sql/views/_pending_blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint._pending_blockers AS
SELECT e.blocker_id, e.job_id, w.part, w.watched, w.since, w.decisive, w.regardless
FROM stint._blockers AS e
LEFT JOIN LATERAL (
    SELECT * FROM stint._watches AS l WHERE l.job_id = e.job_id AND l.part >= e.blocker_id ORDER BY l.part LIMIT 1
) AS w ON e.blocker_id = ANY (w.pending);

COMMENT ON VIEW stint._pending_blockers IS
    'Each row of stint._blockers with the watch in which it is pending, or with nulls if it has been counted.';
-- +goose StatementEnd

-- sql/views/all_jobs.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.all_jobs AS
SELECT j.id, j.queue,
       CASE WHEN j.leased_until IS NOT NULL THEN 'running'
            WHEN j.run_at > statement_timestamp() THEN 'scheduled'
            ELSE 'ready' END AS state,
       j.payload, NULL::jsonb AS result, j.attempts, j.crashes, j.possible_duplicate,
       NULL::text AS reason, j.errors -> -1 ->> 'error' AS last_error, coalesce(j.errors, '[]') AS errors, j.checkpoint,
       j.created_at, j.run_at, j.leased_until, NULL::timestamptz AS started_at, NULL::timestamptz AS finished_at,
       (SELECT w.name FROM stint.workers AS w WHERE w.id = j.worker_id) AS worker, j.producer,
       j.priority, j.max_attempts, j.idempotency_key, coalesce(j.correlation_id, j.id::text) AS correlation_id,
       j.metadata, j.ordering_key, j.tenant, j.debounce_key, j.options
FROM stint.jobs AS j
UNION ALL
SELECT d.id, d.queue, 'dead', d.payload, d.result, d.attempts, d.crashes, d.possible_duplicate,
       d.reason, d.last_error, d.errors, d.checkpoint,
       d.created_at, d.run_at, NULL, NULL, d.died_at, d.worker, d.producer,
       d.priority, d.max_attempts, d.idempotency_key, d.correlation_id,
       d.metadata, d.ordering_key, d.tenant, d.debounce_key, d.options
FROM stint.dead_letters AS d
UNION ALL
SELECT f.id, f.queue, f.state, f.payload, f.result, f.attempts, f.crashes, f.possible_duplicate,
       NULL, f.errors -> -1 ->> 'error', coalesce(f.errors, '[]'), f.checkpoint,
       f.created_at, f.run_at, NULL, f.started_at, f.finished_at, f.worker, f.producer,
       f.priority, f.max_attempts, f.idempotency_key, coalesce(f.correlation_id, f.id::text),
       f.metadata, f.ordering_key, f.tenant, f.debounce_key, f.options
FROM stint.finished_jobs AS f
UNION ALL
SELECT w.id, w.queue, 'waiting', w.payload, NULL, w.attempts, w.crashes, w.possible_duplicate,
       NULL, w.errors -> -1 ->> 'error', coalesce(w.errors, '[]'), w.checkpoint,
       w.created_at, w.run_at, NULL, NULL, NULL, NULL, w.producer,
       w.priority, w.max_attempts, w.idempotency_key, coalesce(w.correlation_id, w.id::text),
       w.metadata, w.ordering_key, w.tenant, w.debounce_key, w.options
FROM stint._waiting_jobs AS w;

COMMENT ON VIEW stint.all_jobs IS 'Every job that is live, dead or finished. Access: producer, reader.';
COMMENT ON COLUMN stint.all_jobs.state IS
    'waiting, scheduled, ready, running, dead, succeeded, cancelled, discarded or expired.';
COMMENT ON COLUMN stint.all_jobs.result IS 'What the handler, or whoever resolved the job, stored.';
COMMENT ON COLUMN stint.all_jobs.reason IS 'Why a dead letter died.';
COMMENT ON COLUMN stint.all_jobs.last_error IS 'The latest failure''s error.';
COMMENT ON COLUMN stint.all_jobs.started_at IS 'When the attempt that succeeded began.';
COMMENT ON COLUMN stint.all_jobs.finished_at IS 'When the job finished or died.';
COMMENT ON COLUMN stint.all_jobs.worker IS 'The name of the worker that holds the job, or held it when it ended.';
COMMENT ON COLUMN stint.all_jobs.correlation_id IS
    'The one given, else that of the job that enqueued it, else its own id.';

DO $$
DECLARE
    c record;
BEGIN
    FOR c IN
        SELECT a.attname, col_description(j.attrelid, j.attnum) AS description
        FROM pg_attribute AS a
        JOIN pg_attribute AS j ON j.attrelid = 'stint.jobs'::regclass AND j.attname = a.attname
        WHERE a.attrelid = 'stint.all_jobs'::regclass AND col_description(a.attrelid, a.attnum) IS NULL
    LOOP
        EXECUTE format('COMMENT ON COLUMN stint.all_jobs.%I IS %L', c.attname, c.description);
    END LOOP;
END
$$;
-- +goose StatementEnd

-- sql/views/blockers.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.blockers AS
SELECT e.job_id, e.blocker_id, b.queue, coalesce(b.state, 'lost') AS state, b.result, b.reason, b.last_error
FROM stint._blockers AS e
LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = e.blocker_id LIMIT 1) AS b ON true;

COMMENT ON VIEW stint.blockers IS
    'The jobs that each job waits or waited for. They can be read for as long as it can. Access: producer, reader.';
COMMENT ON COLUMN stint.blockers.job_id IS 'The job that waits.';
COMMENT ON COLUMN stint.blockers.blocker_id IS 'A job that it waits for.';
COMMENT ON COLUMN stint.blockers.queue IS 'The blocker''s queue.';
COMMENT ON COLUMN stint.blockers.state IS
    'The blocker''s, as in stint.all_jobs; lost if its history was gone before the enqueue committed.';
COMMENT ON COLUMN stint.blockers.result IS 'What its handler, or whoever resolved it, stored.';
COMMENT ON COLUMN stint.blockers.reason IS 'Why it died, if it is a dead letter.';
COMMENT ON COLUMN stint.blockers.last_error IS 'Its latest failure''s error, while it has its history.';
-- +goose StatementEnd

-- sql/views/idempotency_keys.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.idempotency_keys AS
SELECT k.queue, k.key, k.job_id,
       coalesce(f.result, o.result) AS result,
       coalesce(f.finished_at, o.completed_at) AS completed_at,
       k.topic
FROM (SELECT d.queue, d.key, d.job_id, NULL::text COLLATE "C" AS topic FROM stint._keys AS d
      UNION ALL
      SELECT p.queue, p.key, p.job_id, p.topic FROM stint._topic_keys AS p) AS k
LEFT JOIN stint.finished_jobs AS f ON f.id = k.job_id
LEFT JOIN stint._outcomes AS o ON o.job_id = k.job_id;

COMMENT ON VIEW stint.idempotency_keys IS
    'Keys in use, each kept for its queue''s keep_keys after the job ends. Access: producer, reader.';
COMMENT ON COLUMN stint.idempotency_keys.queue IS 'The queue within which the key is unique.';
COMMENT ON COLUMN stint.idempotency_keys.key IS 'The idempotency key.';
COMMENT ON COLUMN stint.idempotency_keys.job_id IS 'The one job that it gave.';
COMMENT ON COLUMN stint.idempotency_keys.result IS 'That job''s result.';
COMMENT ON COLUMN stint.idempotency_keys.completed_at IS 'When that job finished; null while it is live or dead.';
COMMENT ON COLUMN stint.idempotency_keys.topic IS 'The topic within which a published job''s key is unique.';
-- +goose StatementEnd

-- sql/views/tenant_status.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.tenant_status AS
SELECT s.queue, s.tenant, bool_or(s.paused) AS paused, min(s.max_running) AS max_running, min(s.rate) AS rate,
       min(s.burst) AS burst, count(s.failed_at) AS failures,
       (array_agg(s.failed_at ORDER BY s.id))[min(s.break_after)] AS opened_at
FROM (SELECT t.queue, t.name AS tenant, t.paused, t.max_running, t.rate, t.burst,
             NULL::bigint AS id, NULL::timestamptz AS failed_at, NULL::integer AS break_after
      FROM stint.tenants AS t
      UNION ALL
      SELECT f.queue, f.tenant, false AS paused, NULL, NULL, NULL, f.id, f.at, q.break_after
      FROM stint._failures AS f JOIN stint.queues AS q ON q.name = f.queue WHERE q.break_after IS NOT NULL) AS s
GROUP BY s.queue, s.tenant;

COMMENT ON VIEW stint.tenant_status IS
    'Each tenant of a queue that has settings of its own, or failures toward its breaker. Access: reader, worker.';
COMMENT ON COLUMN stint.tenant_status.queue IS 'The queue''s name.';
COMMENT ON COLUMN stint.tenant_status.tenant IS 'The tenant''s name; empty for the jobs that have none.';
COMMENT ON COLUMN stint.tenant_status.paused IS 'None of its jobs starts while this is true.';
COMMENT ON COLUMN stint.tenant_status.max_running IS 'Its own limit, if it has one.';
COMMENT ON COLUMN stint.tenant_status.rate IS 'Its own limit, if it has one.';
COMMENT ON COLUMN stint.tenant_status.burst IS 'Its own, if it has one.';
COMMENT ON COLUMN stint.tenant_status.failures IS 'How many different jobs have failed in a row, up to break_after.';
COMMENT ON COLUMN stint.tenant_status.opened_at IS 'When its breaker opened; null if it is closed.';
-- +goose StatementEnd

-- sql/views/queue_status.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.queue_status AS
WITH clock AS (
    SELECT t.now, t.since, date_part('epoch', t.now - t.since) / 60 AS minutes
    FROM (SELECT statement_timestamp() AS now,
                 date_trunc('minute', statement_timestamp()) - interval '4 minutes' AS since) AS t
), live AS MATERIALIZED (
    SELECT j.* FROM clock AS c, stint._count_live(c.now, c.since) AS j
), dead AS MATERIALIZED (
    SELECT d.* FROM stint._count_dead() AS d
), waiting AS MATERIALIZED (
    SELECT w.* FROM stint._count_waiting() AS w
), recent AS MATERIALIZED (
    SELECT s.queue, sum(s.arrived)::double precision AS arrived, sum(s.succeeded)::double precision AS succeeded,
           sum(s.retried)::double precision AS retried, sum(s.died)::double precision AS died,
           max(s.largest_payload) AS largest_payload,
           stint._percentiles(array_agg(s.wait)) AS wait, stint._percentiles(array_agg(s.run)) AS run,
           stint._percentiles(array_agg(s.completion)) AS completion
    -- The clock's "since" again: a value that the planner cannot see would make it read the whole week.
    FROM stint._statistics AS s
    WHERE s.period = 'minute' AND s.at >= date_trunc('minute', statement_timestamp()) - interval '4 minutes'
    GROUP BY s.queue
), staff AS MATERIALIZED (
    SELECT n.queue, count(*)::integer AS workers
    FROM stint.workers AS w, unnest(w.queues) AS n (queue) WHERE w.expires_at > statement_timestamp()
    GROUP BY n.queue
), held AS MATERIALIZED (
    SELECT t.queue, count(*) FILTER (WHERE t.paused) AS paused, count(t.opened_at) AS broken
    FROM stint.tenant_status AS t GROUP BY t.queue
), counts AS (
    SELECT coalesce(l.queue, d.queue, w.queue) COLLATE "C" AS queue, coalesce(w.waiting, 0) AS waiting,
           coalesce(l.ready, 0) AS ready, coalesce(l.in_line, 0) AS in_line,
           coalesce(l.scheduled, 0) AS scheduled, coalesce(l.running, 0) AS running, coalesce(d.dead, 0) AS dead,
           coalesce(l.arrived, 0) AS arrived, l.oldest_due_at, l.largest_payload, d.holds_line,
           coalesce(l.suspect_ids, '{}') AS suspect_ids,
           l.estimated || CASE WHEN d.estimated THEN ARRAY['dead'] ELSE '{}' END
                       || CASE WHEN w.estimated THEN ARRAY['waiting'] ELSE '{}' END AS estimated
    FROM live AS l FULL JOIN dead AS d ON d.queue = l.queue
    FULL JOIN waiting AS w ON w.queue = coalesce(l.queue, d.queue)
)
SELECT n.queue, q.guarantee, q.owner, coalesce(q.paused, false) AS paused,
       n.ready, n.in_line, n.scheduled, n.running, n.dead,
       CASE WHEN n.oldest_due_at IS NOT NULL
            THEN greatest(date_part('epoch', c.now - n.oldest_due_at), 0) END AS oldest_ready_seconds,
       (n.arrived + coalesce(r.arrived, 0)) / c.minutes AS in_per_minute,
       coalesce(r.succeeded + r.died, 0) / c.minutes AS out_per_minute,
       coalesce(r.retried, 0) / c.minutes AS retried_per_minute,
       coalesce(r.died, 0) / c.minutes AS died_per_minute,
       (r.wait).p50 AS wait_p50_seconds, (r.wait).p99 AS wait_p99_seconds,
       (r.run).p50 AS run_p50_seconds, (r.run).p99 AS run_p99_seconds,
       (r.completion).p50 AS completion_p50_seconds, (r.completion).p99 AS completion_p99_seconds,
       greatest(n.largest_payload, r.largest_payload, 0) AS largest_payload_bytes,
       coalesce(s.workers, 0) AS workers,
       array_remove(ARRAY[
           CASE WHEN q.paused THEN 'paused' END,
           CASE WHEN s.workers IS NULL AND n.ready + n.running > 0 THEN 'no_worker' END]
           || CASE WHEN s.workers > 0 AND NOT q.paused AND n.ready > n.in_line THEN stint._limits_reached(
                  n.queue, n.ready - n.in_line,
                  sum(n.running) OVER (PARTITION BY coalesce('group ' || q.limit_group, 'queue ' || n.queue))::bigint,
                  c.now) END
           || ARRAY[
           CASE WHEN cardinality(n.suspect_ids) > 1 AND n.ready > n.in_line THEN 'suspects' END,
           CASE WHEN h.paused > 0 THEN 'tenant_paused' END,
           CASE WHEN h.broken > 0 THEN 'breaker_open' END,
           CASE WHEN n.in_line > 0 THEN 'in_line' END,
           CASE WHEN n.holds_line THEN 'line_held' END,
           CASE WHEN n.waiting + n.ready + n.scheduled + n.running >= q.max_depth THEN 'max_depth' END],
           NULL) AS held_by,
       n.estimated, cardinality(n.suspect_ids)::bigint AS suspects, n.suspect_ids[:10] AS suspect_ids,
       n.waiting, coalesce(h.paused, 0) AS paused_tenants, coalesce(h.broken, 0) AS open_breakers
FROM counts AS n
CROSS JOIN clock AS c
LEFT JOIN stint.queues AS q ON q.name = n.queue
LEFT JOIN held AS h ON h.queue = n.queue
LEFT JOIN recent AS r ON r.queue = n.queue
LEFT JOIN staff AS s ON s.queue = n.queue;

COMMENT ON VIEW stint.queue_status IS
    'Each queue that has settings, live jobs or dead letters, at a bounded cost. '
    'Rates and percentiles cover this minute and the four before. Access: reader.';
COMMENT ON COLUMN stint.queue_status.queue IS 'The queue''s name.';
COMMENT ON COLUMN stint.queue_status.guarantee IS 'That of the handler that last started; null if none ever has.';
COMMENT ON COLUMN stint.queue_status.owner IS 'Who answers for its dead letters.';
COMMENT ON COLUMN stint.queue_status.paused IS 'No job starts while this is true.';
COMMENT ON COLUMN stint.queue_status.ready IS 'Jobs that are due and that no worker holds.';
COMMENT ON COLUMN stint.queue_status.in_line IS
    'Those of the ready jobs that workers have set aside until their ordering key''s turn.';
COMMENT ON COLUMN stint.queue_status.scheduled IS 'Jobs that are not due yet, retries included.';
COMMENT ON COLUMN stint.queue_status.running IS 'Jobs that a worker holds.';
COMMENT ON COLUMN stint.queue_status.dead IS 'Dead letters.';
COMMENT ON COLUMN stint.queue_status.oldest_ready_seconds IS
    'How long the oldest ready job has been due; null if none is ready.';
COMMENT ON COLUMN stint.queue_status.in_per_minute IS
    'Jobs that came due for their first attempt: when enqueued or replayed, or at their run_at.';
COMMENT ON COLUMN stint.queue_status.out_per_minute IS 'Jobs that succeeded or died.';
COMMENT ON COLUMN stint.queue_status.retried_per_minute IS 'Attempts that failed and are to be tried again.';
COMMENT ON COLUMN stint.queue_status.died_per_minute IS 'Jobs that became dead letters.';
COMMENT ON COLUMN stint.queue_status.wait_p50_seconds IS
    'The median time from due to started. '
    'Like each percentile it is rounded up, by at most a quarter, and null if no attempt ended.';
COMMENT ON COLUMN stint.queue_status.wait_p99_seconds IS 'The 99th percentile of the time from due to started.';
COMMENT ON COLUMN stint.queue_status.run_p50_seconds IS 'The median time that an attempt ran.';
COMMENT ON COLUMN stint.queue_status.run_p99_seconds IS 'The 99th percentile of the time that an attempt ran.';
COMMENT ON COLUMN stint.queue_status.completion_p50_seconds IS 'The median time from enqueue to success.';
COMMENT ON COLUMN stint.queue_status.completion_p99_seconds IS
    'The 99th percentile of the time from enqueue to success.';
COMMENT ON COLUMN stint.queue_status.largest_payload_bytes IS
    'The largest payload among the jobs counted and the attempts that ended.';
COMMENT ON COLUMN stint.queue_status.workers IS 'Live workers that have a handler for the queue.';
COMMENT ON COLUMN stint.queue_status.held_by IS
    'Why jobs wait: paused, no_worker, slots_full, max_running, max_running_per_tenant, rate, tenant_limit, suspects, '
    'tenant_paused, breaker_open, in_line or line_held (by a dead letter); and max_depth if enqueue is refused.';
COMMENT ON COLUMN stint.queue_status.estimated IS
    'The columns whose value is an estimate, since there were too many jobs to count.';
COMMENT ON COLUMN stint.queue_status.suspects IS
    'Live jobs with two or more crashes. A worker runs one at a time, to find the job that kills its process.';
COMMENT ON COLUMN stint.queue_status.suspect_ids IS 'The ten lowest ids among them.';
COMMENT ON COLUMN stint.queue_status.waiting IS 'Jobs that wait for other jobs.';
COMMENT ON COLUMN stint.queue_status.paused_tenants IS 'Tenants that are paused.';
COMMENT ON COLUMN stint.queue_status.open_breakers IS
    'Tenants whose breaker is open. Jobs with no tenant count as one.';
-- +goose StatementEnd

-- sql/views/steps.sql
-- +goose StatementBegin
CREATE OR REPLACE VIEW stint.steps AS
SELECT s.job_id, s.seq, s.name, s.kind, s.state, s.result, s.outcome ->> 'error' AS error, s.started_at, s.finished_at,
       s.deadline, s.signals, s.outcome ->> 'winner' AS winner, s.child_id, s.children, s.undo_queue,
       nullif(s.undo_id, 0) AS undo_id,
       CASE WHEN s.undo_id = 0 THEN 'skipped'
            ELSE (SELECT c.state FROM stint._children AS c WHERE c.child_id = s.undo_id) END AS undo_state
FROM stint._steps AS s;

COMMENT ON VIEW stint.steps IS
    'The steps of each flow. They can be read for as long as the flow can. Access: producer, reader.';
COMMENT ON COLUMN stint.steps.job_id IS 'The flow.';
COMMENT ON COLUMN stint.steps.seq IS 'The order in which the flow reached its steps, from 1.';
COMMENT ON COLUMN stint.steps.name IS 'What the flow''s code calls it.';
COMMENT ON COLUMN stint.steps.kind IS 'step, at_least_once, call, start, call_many, sleep, await or first.';
COMMENT ON COLUMN stint.steps.state IS
    'done, begun (an outside call with no result yet), waiting, failed, timed_out or erased.';
COMMENT ON COLUMN stint.steps.result IS 'What it returned, its child''s result, or the payload of its signal.';
COMMENT ON COLUMN stint.steps.error IS 'The last error of its first child that failed.';
COMMENT ON COLUMN stint.steps.started_at IS 'When the flow reached it.';
COMMENT ON COLUMN stint.steps.finished_at IS 'When it had its outcome.';
COMMENT ON COLUMN stint.steps.deadline IS 'When its sleep ends, or its wait times out.';
COMMENT ON COLUMN stint.steps.signals IS 'The names of the signals that it waits or waited for.';
COMMENT ON COLUMN stint.steps.winner IS 'The name of the signal, or of the child''s step, that ended its wait.';
COMMENT ON COLUMN stint.steps.child_id IS 'The job that it started, or the first of them.';
COMMENT ON COLUMN stint.steps.children IS 'How many jobs it started.';
COMMENT ON COLUMN stint.steps.undo_queue IS 'The queue of the job that undoes it, if it has one.';
COMMENT ON COLUMN stint.steps.undo_id IS 'That job, once it is enqueued.';
COMMENT ON COLUMN stint.steps.undo_state IS
    'live, dead or how that job finished; skipped if the step had no effect to undo.';
-- +goose StatementEnd

DROP FUNCTION IF EXISTS stint._count_jobs;

DROP FUNCTION IF EXISTS stint._erase_copies;

DROP FUNCTION IF EXISTS stint._first_in_line;

SELECT stint._apply_grants();
