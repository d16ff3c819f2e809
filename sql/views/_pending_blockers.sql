CREATE OR REPLACE VIEW stint._pending_blockers AS
SELECT e.blocker_id, e.job_id, w.part, w.watched, w.since, w.decisive, w.regardless
FROM stint._blockers AS e
LEFT JOIN LATERAL (
    SELECT * FROM stint._watches AS l WHERE l.job_id = e.job_id AND l.part >= e.blocker_id ORDER BY l.part LIMIT 1
) AS w ON e.blocker_id = ANY (w.pending);

COMMENT ON VIEW stint._pending_blockers IS
    'Each row of stint._blockers with the watch in which it is pending, or with nulls if it has been counted.';
