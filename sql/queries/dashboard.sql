-- name: BeginForm :one
SELECT stint._begin_form(sqlc.arg(token)::text)::boolean;

-- name: SaveForm :one
SELECT stint._save_form(sqlc.arg(token)::text, nullif(sqlc.arg(outcome)::text, '')::jsonb)::boolean;

-- name: ReadForm :one
SELECT coalesce(stint._read_form(sqlc.arg(token)::text, sqlc.arg(mark)::text), 'null')::text;

-- name: Neighbours :one
SELECT stint._neighbours(sqlc.arg(id)::bigint, sqlc.arg(most)::integer, sqlc.arg(only_dead)::boolean)::text;

-- name: BusiestTenants :one
SELECT stint._busiest_tenants(sqlc.arg(queue)::text)::text;

-- name: GroupLimits :one
SELECT json_build_object('queues', count(*), 'max_running', min(q.max_running), 'rate', min(q.rate),
                         'per_tenant', min(q.max_running_per_tenant))::text
FROM stint.queues AS q WHERE q.limit_group = sqlc.arg(name)::text;
