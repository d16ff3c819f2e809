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

-- name: ConfirmBulk :one
SELECT stint._confirm_bulk(sqlc.arg(id)::bigint, sqlc.arg(action)::text, sqlc.arg(note)::text,
                           nullif(sqlc.arg(run_at)::timestamptz, '0001-01-01Z'))::boolean;

-- name: SignalByHand :one
SELECT stint._signal_by_hand(sqlc.arg(id)::bigint, sqlc.arg(name)::text, nullif(sqlc.arg(payload)::text, '')::jsonb,
                             sqlc.arg(note)::text)::text;
