-- name: ConfigureQueue :one
SELECT true::boolean FROM stint.configure_queue(
    sqlc.arg(queue)::text, sqlc.arg(settings)::text::jsonb, nullif(sqlc.arg(note)::text, ''));

-- name: QueueSettings :one
SELECT coalesce(jsonb_agg(to_jsonb(q) || (
    SELECT jsonb_object_agg(a.attname || '_seconds', extract(epoch FROM (to_jsonb(q) ->> a.attname::text)::interval))
    FROM pg_catalog.pg_attribute AS a WHERE a.attrelid = 'stint.queues'::regclass AND a.atttypid = 'interval'::regtype
) ORDER BY q.name), '[]')::text
FROM stint.queues AS q WHERE sqlc.arg(only_name)::text IN ('', q.name);

-- name: MoveQueue :one
SELECT moved::bigint, running::bigint, key_taken::bigint, possible_duplicate::bigint, in_line::bigint
FROM stint.move_queue(
    sqlc.arg(source)::text, sqlc.arg(target)::text, sqlc.arg(force)::boolean, nullif(sqlc.arg(note)::text, ''));

-- name: CountWaiting :one
SELECT count(*) FROM stint.jobs WHERE queue = sqlc.arg(queue)::text AND leased_until IS NULL;

-- Queues that have jobs and no row of settings. It hops through the index, a queue at a time.
-- name: UnconfiguredQueues :many
WITH RECURSIVE used (name) AS (
    SELECT min(j.queue) FROM stint.jobs AS j WHERE NOT j._parked
    UNION ALL
    SELECT (SELECT min(j.queue) FROM stint.jobs AS j WHERE NOT j._parked AND j.queue > used.name)
    FROM used WHERE used.name IS NOT NULL
)
SELECT used.name::text FROM used
WHERE used.name IS NOT NULL AND NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = used.name);
