-- name: FindJob :one
SELECT coalesce(stint.find(sqlc.arg(queue)::text, sqlc.arg(key)::text, nullif(sqlc.arg(topic)::text, '')), 0)::bigint;

-- The answer is as EnqueueMany's.
-- name: EnqueueManyFor :one
SELECT coalesce(string_agg(e.id || CASE WHEN e.duplicate THEN '=' ELSE '+' END || e.state, ' '), '')::text
FROM stint._enqueue_many_for(sqlc.arg(tenant)::text, sqlc.arg(jobs)::text::jsonb) AS e;
