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

ALTER TABLE stint.queues ADD COLUMN _limits_version bigint NOT NULL DEFAULT 0;
ALTER TABLE stint._limits ADD COLUMN version bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN stint.queues._limits_version IS 'Random, and new whenever its limits or its group change.';
COMMENT ON COLUMN stint._limits.version IS 'The XOR of its queues'' _limits_version when job_ids was counted.';

-- The first default marks the rows that are there, without writing them.
ALTER TABLE stint.dead_letters ADD COLUMN _tracked boolean NOT NULL DEFAULT false;
ALTER TABLE stint.dead_letters ALTER COLUMN _tracked SET DEFAULT true;

COMMENT ON COLUMN stint.dead_letters._tracked IS
    'False if it died before stint._follow_ups and stint._dead_keys were kept.';
