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

-- name: CountMovable :one
SELECT count(*) FROM stint.all_jobs
WHERE queue = sqlc.arg(queue)::text AND finished_at IS NULL AND state IN ('waiting', 'scheduled', 'ready');

-- name: UnconfiguredQueues :many
SELECT used.name::text FROM unnest(stint._queue_names()) AS used (name)
WHERE NOT EXISTS (SELECT FROM stint.queues AS q WHERE q.name = used.name);
