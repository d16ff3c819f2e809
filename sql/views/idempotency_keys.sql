CREATE OR REPLACE VIEW stint.idempotency_keys AS
SELECT k.queue, k.key, k.job_id,
       coalesce(f.result, o.result) AS result,
       coalesce(f.finished_at, o.completed_at) AS completed_at,
       k.topic
FROM (SELECT d.queue, d.key, d.job_id, NULL::text COLLATE "C" AS topic FROM stint._keys AS d
      UNION ALL
      SELECT p.queue, p.key, p.job_id, p.topic FROM stint._topic_keys AS p) AS k
LEFT JOIN stint.finished_jobs AS f ON f.id = k.job_id
LEFT JOIN stint._outcomes AS o ON o.job_id = k.job_id;

COMMENT ON VIEW stint.idempotency_keys IS
    'Keys in use, each kept for its queue''s keep_keys after the job ends. Access: producer, reader.';
COMMENT ON COLUMN stint.idempotency_keys.queue IS 'The queue within which the key is unique.';
COMMENT ON COLUMN stint.idempotency_keys.key IS 'The idempotency key.';
COMMENT ON COLUMN stint.idempotency_keys.job_id IS 'The one job that it gave.';
COMMENT ON COLUMN stint.idempotency_keys.result IS 'That job''s result.';
COMMENT ON COLUMN stint.idempotency_keys.completed_at IS 'When that job finished; null while it is live or dead.';
COMMENT ON COLUMN stint.idempotency_keys.topic IS 'The topic within which a published job''s key is unique.';
