-- name: ListBlockers :one
SELECT coalesce(stint._list_blockers(sqlc.arg(id)::bigint, sqlc.arg(after_id)::bigint)::text, '')::text;

-- name: DeadBlockers :one
SELECT coalesce(json_agg(b), '[]')::text FROM stint._dead_blockers(100) AS b;
