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
