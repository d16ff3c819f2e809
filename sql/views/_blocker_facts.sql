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
