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
