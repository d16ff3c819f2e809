-- Those that package jobs runs are :one, with scalar arguments and results, to suit any driver.

-- name: GetJob :one
SELECT coalesce(stint._get(sqlc.arg(id)::bigint)::text, '')::text;

-- name: JobIsLive :one
SELECT EXISTS (SELECT FROM stint.all_jobs WHERE id = sqlc.arg(id)::bigint AND finished_at IS NULL)::boolean;

-- name: CancelJob :one
SELECT stint.cancel(sqlc.arg(id)::bigint, nullif(sqlc.arg(note)::text, ''))::text;

-- Each job is its id, then + if it is new or = if it is a duplicate, then its state.
-- name: EnqueueMany :one
SELECT coalesce(string_agg(e.id || CASE WHEN e.duplicate THEN '=' ELSE '+' END || e.state, ' '), '')::text
FROM stint.enqueue_many(sqlc.arg(jobs)::text::jsonb) AS e;

-- name: EnqueueManyPlain :one
SELECT array_to_string(stint._enqueue_many_plain(sqlc.arg(queue)::text, sqlc.arg(payloads)::text::jsonb), ' ')::text;

-- name: EnqueueRows :many
SELECT id::bigint, duplicate::boolean, state::text FROM stint.enqueue_many(sqlc.arg(jobs)::text::jsonb);

-- name: JobLogs :one
SELECT coalesce(json_agg(l ORDER BY l.started_at), '[]')::text
FROM stint.logs AS l WHERE l.job_id = sqlc.arg(id)::bigint;
