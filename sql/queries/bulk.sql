-- name: MatchingPage :one
SELECT stint._matching_page(sqlc.arg(filter)::text::jsonb, sqlc.arg(below_id)::bigint, sqlc.arg(most)::integer)::text;

-- name: PreviewBulk :one
SELECT coalesce(json_agg(g), '[]')::text
FROM stint.preview_bulk(sqlc.arg(action)::text, sqlc.arg(filter)::text::jsonb, sqlc.arg(options)::text::jsonb) AS g;

-- name: PlanBulk :one
SELECT stint.plan_bulk(sqlc.arg(action)::text, sqlc.arg(filter)::text::jsonb, sqlc.arg(options)::text::jsonb,
                       nullif(sqlc.arg(note)::text, ''), nullif(sqlc.arg(key)::text, ''))::bigint;

-- name: GetBulk :one
SELECT coalesce((SELECT to_json(r) FROM stint.bulk_runs AS r WHERE r.id = sqlc.arg(id)::bigint), 'null')::text;

-- name: ContinueBulk :one
SELECT (to_jsonb(stint.continue_bulk(sqlc.arg(id)::bigint, sqlc.arg(most)::integer)) - 'groups')::text;
