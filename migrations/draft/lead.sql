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
