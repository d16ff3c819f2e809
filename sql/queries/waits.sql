-- name: ListBlockers :one
SELECT coalesce(stint._list_blockers(sqlc.arg(id)::bigint, sqlc.arg(after_id)::bigint)::text, '')::text;
