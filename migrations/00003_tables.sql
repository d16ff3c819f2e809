-- +goose Up

-- Every lock that this migration and the next need is taken here, before anything changes.
--
-- No order is safe by itself: a job that dies goes from jobs to dead_letters, and a replay the other
-- way. But Postgres looks for a deadlock only once a session has waited for deadlock_timeout. So a try
-- that has not got every lock well before then releases them all, and whoever waited for it goes on.
-- The first tries are short, since those that meet such a session cannot succeed.
-- +goose StatementBegin
DO $$
DECLARE
    -- In the order in which most transactions reach them.
    relations regclass[] := '{stint.queue_status, stint.idempotency_keys, stint.all_jobs, stint._access,
        stint.schedules, stint.queues, stint.workers, stint._limits, stint._turns, stint._keys, stint.jobs,
        stint.dead_letters, stint.finished_jobs, stint._outcomes, stint.audit_log, stint._statistics}';
    usual_timeout text := current_setting('lock_timeout');
    longest_try interval := current_setting('deadlock_timeout')::interval * 0.75;
    patience interval := '5 ms';
    give_up_at timestamptz;
    release_at timestamptz;
    relation regclass;
BEGIN
    -- Autovacuum yields only to a session that has waited for deadlock_timeout. This lock does that,
    -- and blocks no reader or writer. It is also the one that a new comment needs.
    LOCK TABLE stint._access, stint.schedules, stint.workers, stint._turns, stint._keys, stint.jobs,
        stint.dead_letters, stint._outcomes, stint.finished_jobs, stint.queues, stint._limits, stint.audit_log
        IN SHARE UPDATE EXCLUSIVE MODE;
    LOCK TABLE stint._statistics IN SHARE UPDATE EXCLUSIVE MODE;

    give_up_at := clock_timestamp() + interval '2 seconds';
    LOOP
        release_at := least(clock_timestamp() + longest_try, give_up_at);
        BEGIN
            FOREACH relation IN ARRAY relations LOOP
                EXECUTE format('SET LOCAL lock_timeout = %s',
                    greatest(1, floor(1000 * extract(epoch FROM least(patience, release_at - clock_timestamp())))));
                -- LOCK on a view would also lock all that it reads. This changes nothing, and locks the view alone.
                EXECUTE format(CASE (SELECT c.relkind FROM pg_class AS c WHERE c.oid = relation)
                    WHEN 'v' THEN 'ALTER VIEW %s RESET (check_option)' ELSE 'LOCK TABLE %s' END, relation);
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() >= give_up_at THEN
                RAISE;
            END IF;
        END;
        patience := least(patience * 1.5, longest_try);
        PERFORM pg_sleep(0.01);
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END
$$;
-- +goose StatementEnd

-- A column's first default fills the rows that are there, without writing them. That marks the
-- jobs and keys of schema version 2, which keep their meaning.
ALTER TABLE stint.jobs ADD COLUMN _extras jsonb DEFAULT '{"outbound_by_key": true}';
ALTER TABLE stint.jobs ALTER COLUMN _extras DROP DEFAULT;
ALTER TABLE stint.dead_letters ADD COLUMN _extras jsonb DEFAULT '{"outbound_by_key": true}';
ALTER TABLE stint.dead_letters ALTER COLUMN _extras DROP DEFAULT;

ALTER TABLE stint.jobs ADD COLUMN options jsonb;
ALTER TABLE stint.dead_letters ADD COLUMN options jsonb;
ALTER TABLE stint.finished_jobs ADD COLUMN options jsonb, ADD COLUMN _extras jsonb;

COMMENT ON COLUMN stint.jobs.options IS 'The options that have no column of their own. Null for most jobs.';
COMMENT ON COLUMN stint.dead_letters.options IS 'The options that have no column of their own. Null for most jobs.';
COMMENT ON COLUMN stint.finished_jobs.options IS 'The options that have no column of their own. Null for most jobs.';
COMMENT ON COLUMN stint.finished_jobs._extras IS 'As in stint.jobs.';
COMMENT ON COLUMN stint.jobs._extras IS
    'An object of the facts that few jobs have, such as topic and outbound_key. Null for most.';
COMMENT ON COLUMN stint.dead_letters._extras IS 'As in stint.jobs.';
COMMENT ON COLUMN stint.jobs.debounce_key IS
    'Of the jobs with this key, one runs at a time, and the newest payload runs last.';
COMMENT ON COLUMN stint.dead_letters.debounce_key IS
    'Of the jobs with this key, one runs at a time, and the newest payload runs last.';
COMMENT ON COLUMN stint.finished_jobs.debounce_key IS
    'Of the jobs with this key, one runs at a time, and the newest payload runs last.';
COMMENT ON COLUMN stint.jobs._open_debounce IS
    'Its stint._debounce_slot: the key''s open one until the job is claimed, and then one of its own.';
COMMENT ON COLUMN stint.queues.max_debounce IS
    'The longest that debouncing puts a job off, from when it was first enqueued. It never brings one forward.';

ALTER TABLE stint._keys ADD COLUMN any_topic boolean NOT NULL DEFAULT true, ADD COLUMN moved_from text[] COLLATE "C";
ALTER TABLE stint._keys ALTER COLUMN any_topic SET DEFAULT false;
ALTER TABLE stint._outcomes ADD COLUMN tenant text COLLATE "C";

CREATE TABLE stint._topic_keys (
    job_id     bigint NOT NULL,
    queue      text COLLATE "C" NOT NULL,
    key        text COLLATE "C" NOT NULL,
    topic      text COLLATE "C" NOT NULL,
    moved_from text[] COLLATE "C",
    PRIMARY KEY (queue, key, topic)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

CREATE SEQUENCE stint._duplicates;

ALTER TABLE stint._turns ADD COLUMN blocked boolean NOT NULL DEFAULT false;

COMMENT ON TABLE stint._topic_keys IS
    'The idempotency keys of published jobs, which are unique within a queue and a topic.';
COMMENT ON COLUMN stint._keys.any_topic IS 'It is from before keys were per topic, and may be a published job''s.';
COMMENT ON COLUMN stint._keys.moved_from IS 'The queues that its job was moved out of, where the key is also taken.';
COMMENT ON COLUMN stint._topic_keys.moved_from IS 'As in stint._keys.';
COMMENT ON SEQUENCE stint._duplicates IS
    'Set by an enqueue that makes no job, so that its commit has something to wait for a standby with.';
COMMENT ON COLUMN stint._turns.blocked IS
    'An open transaction had the line''s first job when a claim came to unpark it.';

CREATE TABLE stint._expiries (
    job_id     bigint PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

CREATE INDEX _expiries_due ON stint._expiries (expires_at);

COMMENT ON TABLE stint._expiries IS 'The live jobs that have an expiry, so that stint._expire finds them by index.';

ALTER TABLE stint.workers
    ADD COLUMN _spared_until      timestamptz,
    ADD COLUMN _server_started_at timestamptz NOT NULL DEFAULT pg_postmaster_start_time(),
    ADD COLUMN _restart_seen_at   timestamptz;

COMMENT ON COLUMN stint.workers._spared_until IS 'A lock kept it from renewing a lease, so none runs out before this.';
COMMENT ON COLUMN stint.workers._server_started_at IS 'When the server that took its latest heartbeat had started.';
COMMENT ON COLUMN stint.workers._restart_seen_at IS 'Its first heartbeat after the latest restart or failover.';

CREATE TABLE stint._follow_ups (
    job_id       bigint PRIMARY KEY,
    follow_up_id bigint NOT NULL,
    succeeded_at timestamptz,
    queue        text COLLATE "C" NOT NULL
);

CREATE INDEX _follow_ups_follow_up ON stint._follow_ups (follow_up_id);
CREATE INDEX _follow_ups_succeeded ON stint._follow_ups (succeeded_at) WHERE succeeded_at IS NOT NULL;

COMMENT ON TABLE stint._follow_ups IS
    'Each dead letter''s on_dead follow-up, unless that ended with no effect. Access: reader.';
COMMENT ON COLUMN stint._follow_ups.succeeded_at IS
    'When the dead letter turned out to have had its effect, too late to cancel the follow-up. '
    'Such a row is kept for 7 days.';

-- Rows are only inserted and deleted, so an operator's open transaction blocks no acknowledgement.
CREATE TABLE stint._dead_keys (
    job_id    bigint NOT NULL,
    overtakes boolean NOT NULL,
    queue     text COLLATE "C" NOT NULL,
    key       text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue, key, overtakes, job_id)
);

CREATE INDEX _dead_keys_job ON stint._dead_keys (job_id);

COMMENT ON TABLE stint._dead_keys IS
    'The ordering and debounce keys of dead letters, and of the first later job to have its effect.';
COMMENT ON COLUMN stint._dead_keys.overtakes IS
    'False for a dead letter; true for a job that has overtaken those with lower ids.';
COMMENT ON COLUMN stint._dead_keys.key IS 'As stint._order_keys spells it.';

CREATE TABLE stint.settings (
    keep_audit interval,
    _only_row  boolean PRIMARY KEY DEFAULT true CHECK (_only_row)
);

COMMENT ON TABLE stint.settings IS
    'The settings that belong to no one queue. It has no row until stint.configure makes one. Access: reader, worker.';
COMMENT ON COLUMN stint.settings.keep_audit IS 'How long an entry of stint.audit_log is kept; null means for good.';
COMMENT ON COLUMN stint.settings._only_row IS 'Keeps the table to one row.';

CREATE TABLE stint._limit_changes (
    name text COLLATE "C" NOT NULL,
    id   uuid NOT NULL DEFAULT gen_random_uuid(),
    PRIMARY KEY (name, id)
);

COMMENT ON TABLE stint._limit_changes IS
    'The rows of stint._limits whose settings or queues have changed, for the next claim to count again.';

-- For stint._shared_limits.
CREATE INDEX queues_group_max_running ON stint.queues (limit_group, max_running) WHERE limit_group IS NOT NULL;
CREATE INDEX queues_group_per_tenant ON stint.queues (limit_group, max_running_per_tenant)
WHERE limit_group IS NOT NULL;
CREATE INDEX queues_group_rate ON stint.queues (limit_group, rate) WHERE limit_group IS NOT NULL;
CREATE INDEX queues_group_burst ON stint.queues (limit_group, burst) WHERE limit_group IS NOT NULL;
DROP INDEX stint.queues_limit_group;

-- Only a line's latest row counts. Rows are never updated, so an old snapshot puts no dead one in front of it.
CREATE TABLE stint._floors (
    n         bigint GENERATED ALWAYS AS IDENTITY,
    id        bigint NOT NULL,
    until     timestamptz NOT NULL,
    raised_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    queue     text COLLATE "C" NOT NULL,
    line      bytea NOT NULL,
    PRIMARY KEY (queue, line, n)
);

CREATE INDEX _floors_oldest ON stint._floors (n);

COMMENT ON TABLE stint._floors IS 'Where to start reading a long line: see stint._raise_floors. It is only a cache.';
COMMENT ON COLUMN stint._floors.id IS 'No job of the line with a lower id can have its turn before until.';
COMMENT ON COLUMN stint._floors.line IS 'A hash of the ordering key, which may be a person''s data.';

-- The first default marks the rows that are there, without writing them.
ALTER TABLE stint.dead_letters ADD COLUMN _tracked boolean NOT NULL DEFAULT false;
ALTER TABLE stint.dead_letters ALTER COLUMN _tracked SET DEFAULT true;

COMMENT ON COLUMN stint.dead_letters._tracked IS
    'False if it died before stint._follow_ups and stint._dead_keys were kept.';

-- A regrole cannot be restored or replicated where its role is missing. So a role is recorded by
-- name, and its oid serves only to follow a rename.
DELETE FROM stint._access AS a WHERE NOT EXISTS (SELECT FROM pg_roles AS r WHERE r.oid = a.role);
ALTER TABLE stint._access ADD COLUMN role_id oid, ADD COLUMN table_id oid;
UPDATE stint._access SET role_id = role, table_id = tableoid;
ALTER TABLE stint._access ALTER COLUMN role TYPE text COLLATE "C" USING pg_get_userbyid(role);

COMMENT ON COLUMN stint._access.role IS 'The role''s name, when its grants were last applied.';
COMMENT ON COLUMN stint._access.role_id IS 'Its oid at that time.';
COMMENT ON COLUMN stint._access.table_id IS
    'This table''s oid at that time. It differs in a restored or replicated row, whose role_id means nothing.';

ALTER TABLE stint.schedules
    ADD COLUMN skipped_ticks bigint NOT NULL DEFAULT 0,
    ADD COLUMN last_gap      jsonb,
    ADD COLUMN _gap_entry    bigint,
    ADD COLUMN _paused_from  timestamptz,
    ADD COLUMN _planned_at   timestamptz,
    ADD COLUMN _fired        tstzmultirange NOT NULL DEFAULT '{}';

CREATE INDEX schedules_planned ON stint.schedules (greatest(_planned_at, last_tick)) WHERE next_at IS NOT NULL;

COMMENT ON COLUMN stint.schedules.skipped_ticks IS
    'How many of its ticks got no job, for any cause. A gap that was not counted adds 1.';
COMMENT ON COLUMN stint.schedules.last_gap IS
    'The latest ticks that got no job: '
    'their cause and the first of them, and if they were counted the last and how many.';
COMMENT ON COLUMN stint.schedules._gap_entry IS 'The id of that gap''s entry in the audit log.';
COMMENT ON COLUMN stint.schedules._paused_from IS 'While it is paused, the first tick that has not been dealt with.';
COMMENT ON COLUMN stint.schedules._planned_at IS
    'When next_at was worked out. It is in the future if the clock has since gone back.';
COMMENT ON COLUMN stint.schedules._fired IS
    'The latest spans in which every tick got a job, so that none gets a second after the clock goes back.';

ALTER TABLE stint._statistics ADD COLUMN discarded bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN stint._statistics.discarded IS 'Jobs that their handlers discarded.';

-- Rows are inserted with DO NOTHING, which locks none, so a producer that repeats a key blocks no acknowledgement.
CREATE TABLE stint._unique_keys (
    job_id bigint NOT NULL,
    queue  text COLLATE "C" NOT NULL,
    key    text COLLATE "C" NOT NULL,
    topic  text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue, key, topic)
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);

COMMENT ON TABLE stint._unique_keys IS 'The unique keys of live jobs.';
COMMENT ON COLUMN stint._unique_keys.topic IS 'Empty for a job that was not published.';

CREATE TABLE stint._ended_keys (
    job_id bigint NOT NULL,
    queue  text COLLATE "C" NOT NULL,
    key    text COLLATE "C" NOT NULL,
    topic  text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue, key, topic, job_id)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

CREATE INDEX _ended_keys_job ON stint._ended_keys (job_id);

COMMENT ON TABLE stint._ended_keys IS
    'The keys that dead and finished jobs no longer hold, so that stint.find reaches those jobs by index.';
COMMENT ON COLUMN stint._ended_keys.topic IS
    'Empty for a job that was not published. U+001F for a freed idempotency key, which only a search finds.';

ALTER TABLE stint._outcomes ADD COLUMN inherited_tenant boolean NOT NULL DEFAULT false;

COMMENT ON COLUMN stint._outcomes.inherited_tenant IS 'The job named no tenant, so its key matches any.';

CREATE TABLE stint._unsuccessful (
    job_id bigint PRIMARY KEY,
    state  text COLLATE "C" NOT NULL,
    queue  text COLLATE "C" NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.05);


CREATE INDEX _unsuccessful_state ON stint._unsuccessful (state, queue, job_id);

COMMENT ON TABLE stint._unsuccessful IS 'The finished jobs that did not succeed, so that they can be listed by index.';

-- A claim or a producer that expires a job must not lock a row of stint._statistics, so it inserts one here.
CREATE TABLE stint._expiry_counts (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at        timestamptz NOT NULL,
    arrived   integer NOT NULL,
    due_again integer NOT NULL,
    expired   integer NOT NULL,
    cancelled integer NOT NULL,
    queue     text COLLATE "C" NOT NULL
) WITH (vacuum_truncate = false);

COMMENT ON TABLE stint._expiry_counts IS 'What stint._record_unrun has yet to add to stint._statistics.';

ALTER TABLE stint._statistics ADD COLUMN expired bigint NOT NULL DEFAULT 0,
                              ADD COLUMN cancelled bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN stint._statistics.expired IS 'Jobs that ended because their expiry had passed.';
COMMENT ON COLUMN stint._statistics.cancelled IS 'Jobs that were cancelled while they were due or running.';

-- Rows move between this table and stint.jobs whole, so a column that is added to one is added to the other.
CREATE TABLE stint._waiting_jobs (LIKE stint.jobs INCLUDING DEFAULTS, PRIMARY KEY (id))
WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);

CREATE INDEX _waiting_jobs_queue ON stint._waiting_jobs (queue, run_at, id);
CREATE INDEX _waiting_jobs_correlation ON stint._waiting_jobs (correlation_id) WHERE correlation_id IS NOT NULL;
CREATE INDEX _waiting_jobs_lines ON stint._waiting_jobs (queue, ordering_key) WHERE _head;

COMMENT ON TABLE stint._waiting_jobs IS
    'Live jobs that wait for others. They are kept out of stint.jobs, so that they cost no claim or rescue anything.';

CREATE TABLE stint._blockers (
    job_id     bigint NOT NULL,
    blocker_id bigint NOT NULL,
    PRIMARY KEY (job_id, blocker_id)
);

CREATE INDEX _blockers_blocker ON stint._blockers (blocker_id, job_id);

COMMENT ON TABLE stint._blockers IS 'Which job waits or waited for which, kept for as long as the waiter''s history.';

CREATE TABLE stint._watches (
    job_id     bigint NOT NULL,
    part       bigint NOT NULL,
    watched    bigint NOT NULL,
    since      timestamptz NOT NULL DEFAULT clock_timestamp(),
    decisive   boolean NOT NULL,
    regardless boolean NOT NULL,
    pending    bigint[] NOT NULL,
    PRIMARY KEY (job_id, part)
) WITH (autovacuum_vacuum_scale_factor = 0.05, vacuum_truncate = false);

CREATE INDEX _watches_watched ON stint._watches (watched);

COMMENT ON TABLE stint._watches IS
    'What each waiting job still waits for, in parts. Only whoever has locked the job''s row writes these.';
COMMENT ON COLUMN stint._watches.part IS 'The highest id that the part began with. A job''s parts do not overlap.';
COMMENT ON COLUMN stint._watches.pending IS 'Its blockers that did not count when it was last checked, ascending.';
COMMENT ON COLUMN stint._watches.watched IS 'The one of them whose success has the part checked again.';
COMMENT ON COLUMN stint._watches.decisive IS 'That success releases the job, with nothing else to check.';
COMMENT ON COLUMN stint._watches.since IS 'A death before this, which a replay has undone, does not count.';

CREATE TABLE stint._wait_notes (
    due_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    id         bigint GENERATED ALWAYS AS IDENTITY,
    job_id     bigint NOT NULL,
    part       bigint,
    blocker_id bigint,
    waiter_id  bigint NOT NULL DEFAULT 0,
    died_at    timestamptz,
    tries      integer NOT NULL DEFAULT 0,
    kind       text NOT NULL,
    queue      text,
    PRIMARY KEY (due_at, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

CREATE INDEX _wait_notes_alarms ON stint._wait_notes (job_id) WHERE kind = 'alarm';

COMMENT ON TABLE stint._wait_notes IS 'Work for stint._advance_waits. Inserting a row never makes anyone wait.';
COMMENT ON COLUMN stint._wait_notes.kind IS
    'ended: tell the job''s waiters. check: look at one part of its blockers. alarm: release it. '
    'flow: see whether it can go on, or its undo can.';
COMMENT ON COLUMN stint._wait_notes.blocker_id IS 'For a check, a blocker that counts whatever its state is now.';
COMMENT ON COLUMN stint._wait_notes.waiter_id IS 'For an ending, the last waiter that has been told.';
COMMENT ON COLUMN stint._wait_notes.died_at IS 'For an ending, when the job became a dead letter, if it did.';
COMMENT ON COLUMN stint._wait_notes.tries IS 'How often a lock has put it off.';
COMMENT ON COLUMN stint._wait_notes.queue IS
    'What its commit notifies workers of: empty for all queues, null for none.';

-- Each transaction makes its own copy, so that none waits for another's.
CREATE TABLE stint._blocker_outcomes (
    job_id    bigint NOT NULL,
    copied_by xid8 NOT NULL DEFAULT pg_current_xact_id(),
    queue     text COLLATE "C" NOT NULL,
    tenant    text COLLATE "C",
    state     text NOT NULL,
    result    jsonb,
    PRIMARY KEY (job_id, copied_by)
);

COMMENT ON TABLE stint._blocker_outcomes IS 'How blockers ended, for waiters that may outlast their history.';

CREATE TABLE stint._pruned_waiters (job_id bigint PRIMARY KEY);

COMMENT ON TABLE stint._pruned_waiters IS 'Jobs whose history is gone, and whose rows in stint._blockers are next.';

COMMENT ON COLUMN stint.dead_letters.reason IS
    'exhausted, permanent, undecodable, crashed, outcome_unknown, unrecorded, blocker_lost, undone or misuse.';

CREATE CONSTRAINT TRIGGER wake AFTER INSERT ON stint._wait_notes DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.queue IS NOT NULL) EXECUTE FUNCTION stint._wake();

ALTER TABLE stint.queues
    ADD COLUMN rate_per_tenant double precision,
    ADD COLUMN break_after     integer,
    ADD COLUMN break_grace     interval NOT NULL DEFAULT '24 hours';

COMMENT ON COLUMN stint.queues.rate_per_tenant IS
    'The most jobs of one tenant that start in a second. Jobs with no tenant count as one.';
COMMENT ON COLUMN stint.queues.break_after IS
    'After this many different jobs of a tenant fail in a row, one at a time is tried until one succeeds.';
COMMENT ON COLUMN stint.queues.break_grace IS 'For how long after a breaker opens those tries use no attempt.';

CREATE TABLE stint.tenants (
    queue       text COLLATE "C" NOT NULL,
    name        text COLLATE "C" NOT NULL,
    paused      boolean NOT NULL DEFAULT false,
    max_running integer,
    rate        double precision,
    burst       integer,
    _version    bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (queue, name)
);

CREATE INDEX tenants_limited ON stint.tenants (queue) WHERE max_running IS NOT NULL OR rate IS NOT NULL;

COMMENT ON TABLE stint.tenants IS 'The tenants that have settings of their own in a queue. Access: reader, worker.';
COMMENT ON COLUMN stint.tenants.queue IS 'The queue''s name.';
COMMENT ON COLUMN stint.tenants.name IS 'The tenant''s name.';
COMMENT ON COLUMN stint.tenants.paused IS 'None of its jobs starts while this is true.';
COMMENT ON COLUMN stint.tenants.max_running IS 'Takes the place of the queue''s max_running_per_tenant.';
COMMENT ON COLUMN stint.tenants.rate IS 'Takes the place of the queue''s rate_per_tenant.';
COMMENT ON COLUMN stint.tenants.burst IS 'How many may start at once under its rate; null means a tenth of it.';
COMMENT ON COLUMN stint.tenants._version IS 'Random, and new whenever max_running changes.';

CREATE TABLE stint._tenant_states (
    queue       text COLLATE "C" NOT NULL,
    tenant      text COLLATE "C" NOT NULL,
    tokens      double precision,
    refilled_at timestamptz,
    idle_at     timestamptz NOT NULL,
    job_ids     bigint[],
    version     bigint,
    tried_at    timestamptz,
    trial_id    bigint,
    PRIMARY KEY (queue, tenant)
) WITH (fillfactor = 50);

CREATE INDEX _tenant_states_trials ON stint._tenant_states (queue) WHERE trial_id IS NOT NULL;

COMMENT ON TABLE stint._tenant_states IS
    'What claims have spent of each tenant''s limits. Only the holder of stint._lock_tenants writes it.';
COMMENT ON COLUMN stint._tenant_states.tenant IS 'Empty for the jobs that have none.';
COMMENT ON COLUMN stint._tenant_states.idle_at IS 'When its bucket of tokens is full again.';
COMMENT ON COLUMN stint._tenant_states.job_ids IS 'The jobs leased under its own max_running, as of version.';
COMMENT ON COLUMN stint._tenant_states.trial_id IS 'The job that was last tried, at tried_at, under its open breaker.';

-- Rows are only inserted, and deleted with SKIP LOCKED, so no outcome waits for another.
CREATE TABLE stint._failures (
    id     bigint GENERATED ALWAYS AS IDENTITY,
    job_id bigint NOT NULL,
    at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    queue  text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (queue, tenant, id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

COMMENT ON TABLE stint._failures IS
    'The jobs of a tenant that have failed since its last success. With break_after of them, its breaker is open.';

-- Apart from the job's row, which a handler above READ COMMITTED keeps locked.
CREATE TABLE stint._progress (
    job_id     bigint PRIMARY KEY,
    token      bigint NOT NULL,
    done       bigint,
    total      bigint,
    checkpoint jsonb
) WITH (fillfactor = 50, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

COMMENT ON TABLE stint._progress IS 'How far the attempt with this token has got. It counts only while that runs.';

CREATE TABLE stint.logs (
    job_id     bigint NOT NULL,
    _token     bigint NOT NULL,
    attempt    integer NOT NULL,
    started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    text       text NOT NULL,
    PRIMARY KEY (job_id, _token)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

COMMENT ON TABLE stint.logs IS
    'What handlers that keep their logs have logged, in a job''s last 20 attempts. Access: reader.';
COMMENT ON COLUMN stint.logs.job_id IS 'The job.';
COMMENT ON COLUMN stint.logs._token IS 'That of the attempt''s lease.';
COMMENT ON COLUMN stint.logs.attempt IS 'From 1. One that used no attempt shares its number with the next.';
COMMENT ON COLUMN stint.logs.started_at IS 'When its first lines were stored.';
COMMENT ON COLUMN stint.logs.text IS 'The last 64 KiB.';

CREATE TABLE stint._quoted_errors (
    job_id   bigint NOT NULL,
    entry_id bigint NOT NULL,
    PRIMARY KEY (job_id, entry_id)
);


COMMENT ON TABLE stint._quoted_errors IS
    'The audit entries that hold a job''s error in the old payload of its follow-up, for stint.erase to find.';

-- A migration reads no large table, so workers do that afterwards.
CREATE TABLE stint._unindexed_audit (last_id bigint PRIMARY KEY);

INSERT INTO stint._unindexed_audit SELECT a.id FROM stint.audit_log AS a ORDER BY a.id DESC LIMIT 1;

COMMENT ON TABLE stint._unindexed_audit IS
    'The newest audit entry of schema version 2 that stint._index_audit has yet to read, if there is any.';

CREATE TABLE stint.bulk_runs (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    action      text NOT NULL,
    filter      jsonb,
    options     jsonb NOT NULL,
    note        text,
    groups      jsonb NOT NULL DEFAULT '[]',
    total       bigint NOT NULL DEFAULT 0,
    done        bigint NOT NULL DEFAULT 0,
    skipped     bigint NOT NULL DEFAULT 0,
    missed      bigint NOT NULL DEFAULT 0,
    planned_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    started_at  timestamptz,
    stepped_at  timestamptz,
    finished_at timestamptz,
    _key        bytea,
    _entry      bigint,
    _part       integer NOT NULL DEFAULT 0,
    _taken      integer NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE stint._bulk_parts (
    run_id bigint NOT NULL,
    part   integer NOT NULL,
    ids    bigint[] NOT NULL,
    PRIMARY KEY (run_id, part)
);

COMMENT ON TABLE stint.bulk_runs IS
    'Actions on many jobs. One that has not started is kept for a day, and any other for 7 days after its last step. '
    'Access: reader.';
COMMENT ON COLUMN stint.bulk_runs.id IS 'What stint.continue_bulk takes.';
COMMENT ON COLUMN stint.bulk_runs.action IS 'cancel, reschedule, rerun or erase.';
COMMENT ON COLUMN stint.bulk_runs.filter IS 'What selected its jobs. That of an erasure is dropped when it finishes.';
COMMENT ON COLUMN stint.bulk_runs.options IS 'run_at and priority for a reschedule, and force for a rerun.';
COMMENT ON COLUMN stint.bulk_runs.note IS 'Why, in the actor''s words.';
COMMENT ON COLUMN stint.bulk_runs.groups IS 'What the filter matched, as an array of {queue, state, left_out, count}.';
COMMENT ON COLUMN stint.bulk_runs.total IS 'How many jobs it holds.';
COMMENT ON COLUMN stint.bulk_runs.done IS 'How many of them it has acted on.';
COMMENT ON COLUMN stint.bulk_runs.skipped IS 'How many had changed by their turn, so that it could not.';
COMMENT ON COLUMN stint.bulk_runs.missed IS 'After the erasure of a tenant, the jobs that it has had since the plan.';
COMMENT ON COLUMN stint.bulk_runs.planned_at IS 'When its jobs were fixed.';
COMMENT ON COLUMN stint.bulk_runs.started_at IS 'When it took its first step.';
COMMENT ON COLUMN stint.bulk_runs.stepped_at IS 'When it took its latest.';
COMMENT ON COLUMN stint.bulk_runs.finished_at IS 'When it took its last.';
COMMENT ON COLUMN stint.bulk_runs._key IS 'A hash by which the same request finds it again while it is unfinished.';
COMMENT ON COLUMN stint.bulk_runs._entry IS 'The id of its entry in the audit log.';
COMMENT ON COLUMN stint.bulk_runs._part IS 'The row of stint._bulk_parts that is next.';
COMMENT ON COLUMN stint.bulk_runs._taken IS 'How many of that row''s ids are behind it.';
COMMENT ON TABLE stint._bulk_parts IS 'The ids of the jobs of each unfinished bulk run, up to 1,000 a row.';

CREATE TABLE stint._steps (
    job_id       bigint NOT NULL,
    started_at   timestamptz NOT NULL,
    finished_at  timestamptz,
    deadline     timestamptz,
    child_id     bigint,
    undo_id      bigint,
    seq          integer NOT NULL,
    children     integer,
    name         text NOT NULL,
    kind         text NOT NULL,
    state        text NOT NULL,
    result       jsonb,
    outcome      jsonb,
    signals      text[],
    awaits       integer[],
    undo_queue   text,
    undo_payload jsonb,
    PRIMARY KEY (job_id, seq)
) WITH (fillfactor = 90);

COMMENT ON TABLE stint._steps IS 'What each flow has done or waits for, kept for as long as its history.';
COMMENT ON COLUMN stint._steps.outcome IS 'Why a child failed, as in stint._children.failure; or what came first.';
COMMENT ON COLUMN stint._steps.awaits IS 'The steps whose children''s answers end the wait. A call has its own seq.';
COMMENT ON COLUMN stint._steps.undo_id IS 'The job that undoes it, once that is enqueued. 0 if none was needed.';

CREATE TABLE stint._children (
    child_id    bigint PRIMARY KEY,
    flow_id     bigint NOT NULL,
    answered_at timestamptz,
    step        integer NOT NULL,
    n           integer NOT NULL,
    regardless  boolean NOT NULL DEFAULT false,
    frozen      boolean NOT NULL DEFAULT false,
    asked       boolean NOT NULL DEFAULT false,
    effect      boolean NOT NULL DEFAULT false,
    state       text NOT NULL DEFAULT 'live',
    reason      text,
    failure     jsonb,
    result      jsonb
) WITH (autovacuum_vacuum_scale_factor = 0.05);

CREATE INDEX _children_steps ON stint._children (flow_id, step, n);
CREATE INDEX _children_unfinished ON stint._children (state, flow_id, step, n) WHERE state IN ('live', 'dead');

COMMENT ON TABLE stint._children IS
    'The jobs that flows have started, with their answers. It does not depend on those jobs'' own history.';
COMMENT ON COLUMN stint._children.n IS 'Its place among the step''s children, from 1. 0 is the step''s undo job.';
COMMENT ON COLUMN stint._children.state IS 'live, dead, or how it finished.';
COMMENT ON COLUMN stint._children.answered_at IS 'When it ended in a way that the flow need not wait beyond.';
COMMENT ON COLUMN stint._children.failure IS
    'An answer that is no success: {id, queue, state, reason, error, attempts}.';
COMMENT ON COLUMN stint._children.frozen IS 'The flow has been told of its death, so its answer no longer changes.';
COMMENT ON COLUMN stint._children.asked IS 'The flow''s undo has cancelled it.';
COMMENT ON COLUMN stint._children.effect IS 'It had or may have had its effect, so that its step is to be undone.';

CREATE TABLE stint._signals (
    job_id  bigint NOT NULL,
    id      bigint GENERATED ALWAYS AS IDENTITY,
    sent_at timestamptz NOT NULL,
    read_by integer,
    name    text COLLATE "C" NOT NULL,
    key     text COLLATE "C",
    payload jsonb,
    PRIMARY KEY (job_id, id)
);

CREATE INDEX _signals_unread ON stint._signals (job_id, name, id) WHERE read_by IS NULL;
CREATE UNIQUE INDEX _signals_keys ON stint._signals (job_id, key) WHERE key IS NOT NULL;

COMMENT ON TABLE stint._signals IS 'The signals sent to each flow, kept for as long as its history.';
COMMENT ON COLUMN stint._signals.read_by IS 'The step that received it, and that now has its payload.';

CREATE TABLE stint._lease_key (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    key uuid NOT NULL DEFAULT gen_random_uuid()
);

COMMENT ON TABLE stint._lease_key IS 'The secret in stint._lease_text, which no access may read.';

CREATE INDEX queues_unkept ON stint.queues (name) WHERE keep_finished = '0';

CREATE TABLE stint._prune_cursor (
    one   boolean PRIMARY KEY DEFAULT true CHECK (one),
    queue text COLLATE "C" NOT NULL
);

COMMENT ON TABLE stint._prune_cursor IS 'The queue at which the last full batch of stint._prune stopped.';

CREATE TABLE stint._forms (
    token    text COLLATE "C" PRIMARY KEY,
    sent_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    saved_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    marks    text[] NOT NULL DEFAULT '{}',
    outcome  jsonb
);

CREATE INDEX _forms_sent ON stint._forms (sent_at);

COMMENT ON TABLE stint._forms IS
    'The forms that a dashboard has been sent, so that any of its processes can tell a repeat, or show a long action.';
COMMENT ON COLUMN stint._forms.marks IS 'shown: its notice has been. stop: its action is asked to.';

CREATE TABLE stint._two_phase (one boolean PRIMARY KEY);

COMMENT ON TABLE stint._two_phase IS 'Always empty. On Citus, a write to it asks for a two-phase commit.';
