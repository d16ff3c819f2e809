-- JSON goes in as text, so that every pgx exec mode sends it the same way.

-- name: Look :many
SELECT queue::text, lane::integer, run_at::timestamptz, id::bigint, now::timestamptz
FROM stint._look(sqlc.arg(queues)::text[], sqlc.arg(lanes)::integer[], sqlc.arg(run_ats)::timestamptz[],
                 sqlc.arg(ids)::bigint[], sqlc.arg(below_lanes)::integer[]);

-- name: Settle :one
SELECT stint._settle(sqlc.arg(verdicts)::text::jsonb, sqlc.arg(worker)::text)::text[];

-- name: SucceedLate :one
SELECT stint._succeed_late(sqlc.arg(id)::bigint, sqlc.arg(token)::bigint, sqlc.arg(worker)::text,
                           nullif(sqlc.arg(result)::text, '')::jsonb)::text;

-- name: Checkpoint :one
SELECT stint._checkpoint(sqlc.arg(id)::bigint, sqlc.arg(token)::bigint, sqlc.arg(progress)::text::jsonb,
                         sqlc.arg(apart)::boolean)::boolean;

-- A negative done, and an empty log, change nothing.
-- name: Report :one
SELECT stint._report(sqlc.arg(id)::bigint, sqlc.arg(token)::bigint, nullif(sqlc.arg(done)::bigint, -1),
                     sqlc.arg(total)::bigint, nullif(sqlc.arg(log)::text, ''))::boolean;

-- name: Register :exec
SELECT stint._register(sqlc.arg(id)::bigint, sqlc.arg(name)::text, sqlc.arg(handlers)::text::jsonb,
                       sqlc.arg(concurrency)::integer, sqlc.arg(lease_seconds)::double precision,
                       sqlc.arg(age_us)::bigint);

-- name: Deregister :exec
SELECT stint._deregister(sqlc.arg(id)::bigint);

-- name: Heartbeat :one
SELECT registered::boolean, lost::bigint[], skipped::bigint[], cancelled::bigint[]
FROM stint._heartbeat(sqlc.arg(id)::bigint, sqlc.arg(lease_seconds)::double precision, sqlc.arg(connected)::boolean,
                      sqlc.arg(running)::text::jsonb, sqlc.arg(ids)::bigint[], sqlc.arg(tokens)::bigint[]);

-- name: ReleaseClaim :one
SELECT stint._release_claim(sqlc.arg(token)::bigint)::integer;

-- name: Rescue :many
-- The time until the next tick rides along. With nothing rescued, it comes in a row whose id is 0.
SELECT until_tick::double precision, coalesce(id, 0)::bigint AS id, coalesce(queue, '')::text AS queue,
       coalesce(attempt, 0)::integer AS attempt, coalesce(correlation_id, '')::text AS correlation_id,
       coalesce(worker, '')::text AS worker, coalesce(answer, '')::text AS answer, coalesce(reason, '')::text AS reason
FROM stint._until_tick('-infinity') AS until_tick LEFT JOIN stint._rescue(sqlc.arg(rescuer)::bigint) ON true;

-- name: Busy :one
SELECT stint._busy(sqlc.arg(queues)::text[])::boolean;

-- name: Prune :one
SELECT stint._prune(sqlc.arg(batch)::integer)::integer;
