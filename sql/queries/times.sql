-- name: ReadTime :one
SELECT g.given::timestamptz FROM (SELECT sqlc.arg(given)::text AS given) AS g WHERE stint._is_time(g.given);
