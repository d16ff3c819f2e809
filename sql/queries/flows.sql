-- name: Signal :one
SELECT stint.signal(sqlc.arg(id)::bigint, sqlc.arg(name)::text,
    nullif(sqlc.arg(payload)::text, 'null')::jsonb, nullif(sqlc.arg(key)::text, ''))::text;

-- name: Steps :one
SELECT stint._list_steps(sqlc.arg(id)::bigint)::text;

-- name: RepairStep :one
SELECT stint.repair_step(sqlc.arg(id)::bigint, sqlc.arg(step)::text, sqlc.arg(result)::text::jsonb,
    nullif(sqlc.arg(note)::text, ''))::text;

-- name: ChildAnswers :one
SELECT stint._child_answers(sqlc.arg(flow_id)::bigint, sqlc.arg(step)::integer, sqlc.arg(after_n)::integer)::text;

-- name: UndoneStep :one
SELECT coalesce(stint._undone_step(sqlc.arg(id)::bigint)::text, '')::text;

-- name: HeldFlows :one
SELECT stint._held_flows()::text;
