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
