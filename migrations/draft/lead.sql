-- A column's first default fills the rows that are there, without writing them. That marks the
-- jobs and keys of schema version 2, which keep their meaning.
ALTER TABLE stint.jobs ADD COLUMN _extras jsonb DEFAULT '{"outbound_by_key": true}';
ALTER TABLE stint.jobs ALTER COLUMN _extras DROP DEFAULT;
ALTER TABLE stint.dead_letters ADD COLUMN _extras jsonb DEFAULT '{"outbound_by_key": true}';
ALTER TABLE stint.dead_letters ALTER COLUMN _extras DROP DEFAULT;

COMMENT ON COLUMN stint.jobs._extras IS 'An object of the facts that few jobs have, such as topic and outbound_key. Null for most.';
COMMENT ON COLUMN stint.dead_letters._extras IS 'As in stint.jobs.';
