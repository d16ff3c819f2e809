-- name: Subscribe :one
SELECT stint.subscribe(sqlc.arg(topic)::text, sqlc.arg(queue)::text)::boolean;

-- name: Unsubscribe :one
SELECT stint.unsubscribe(sqlc.arg(topic)::text, sqlc.arg(queue)::text)::boolean;

-- name: Subscriptions :one
SELECT coalesce(json_agg(json_build_object('topic', s.topic, 'queue', s.queue) ORDER BY s.topic, s.queue), '[]')::text
FROM stint.subscriptions AS s;

-- name: Subscribers :one
SELECT coalesce(json_agg(s.queue ORDER BY s.queue), '[]')::text
FROM stint.subscriptions AS s WHERE s.topic = sqlc.arg(topic)::text;
