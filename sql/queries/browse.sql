-- name: QueueNames :one
SELECT to_json(stint._queue_names())::text;

-- name: ListJobs :one
SELECT stint._list_jobs(sqlc.arg(filter)::text::jsonb, sqlc.arg(most)::integer)::text;

-- name: ListAudit :one
SELECT stint._list_audit(sqlc.arg(filter)::text::jsonb, sqlc.arg(most)::integer)::text;

-- name: RecentOutcomes :one
SELECT json_build_object('until', statement_timestamp(),
                         'queues', coalesce(json_object_agg(q.queue, q.minutes), '{}'))::text
FROM (SELECT s.queue, array_agg(ARRAY[date_part('epoch', s.at)::bigint, s.succeeded, s.retried + s.died]) AS minutes
      FROM stint._statistics AS s WHERE s.period = 'minute' AND s.at > statement_timestamp() - interval '1 hour'
      GROUP BY s.queue) AS q;
