-- name: QueueStatus :one
SELECT coalesce(json_agg(s ORDER BY s.queue), '[]')::text FROM stint.queue_status AS s;

-- name: QueueHistory :one
SELECT stint._history(sqlc.arg(queue)::text, sqlc.arg(step_seconds)::integer * interval '1 second',
                      sqlc.arg(steps)::integer)::text;

-- name: QueueTotals :one
SELECT coalesce(json_agg(s ORDER BY s.queue), '[]')::text FROM stint._statistics AS s WHERE s.period = 'ever';

-- name: ListWorkers :one
SELECT coalesce(jsonb_agg(to_jsonb(w) || jsonb_build_object('live', w.expires_at > statement_timestamp())
                          ORDER BY w.name, w.id), '[]')::text
FROM stint.workers AS w;

-- name: LastHour :one
SELECT coalesce(json_object_agg(h.queue, h), '{}')::text
FROM (SELECT s.queue, sum(s.leases_lost) AS leases_lost, sum(s.possible_duplicates) AS possible_duplicates,
             max(s.largest_payload) AS largest_payload
      FROM stint._statistics AS s WHERE s.period = 'minute' AND s.at > statement_timestamp() - interval '1 hour'
      GROUP BY s.queue) AS h;

-- name: TraceJobs :one
SELECT stint._trace(sqlc.arg(id)::bigint, sqlc.arg(correlation_id)::text, sqlc.arg(most)::integer)::text;

-- name: ServerFacts :one
SELECT stint._server_facts()::text;
