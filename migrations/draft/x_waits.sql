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
    'ended: tell the job''s waiters. check: look at one part of its blockers. alarm: release it.';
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
    'exhausted, permanent, undecodable, crashed, outcome_unknown, unrecorded or blocker_lost.';

CREATE CONSTRAINT TRIGGER wake AFTER INSERT ON stint._wait_notes DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.queue IS NOT NULL) EXECUTE FUNCTION stint._wake();
