-- Each query takes and returns only scalars and JSON text, which any jobs.DB can carry.

-- name: DeadPage :one
SELECT stint._dead_page(sqlc.arg(filter)::text::jsonb, sqlc.arg(most)::integer)::text;

-- name: DeadCauses :one
SELECT stint._dead_causes(sqlc.arg(filter)::text::jsonb, nullif(sqlc.arg(most)::integer, 0))::text;

-- name: DeadScope :one
SELECT stint._dead_scope(sqlc.arg(filter)::text::jsonb, nullif(sqlc.arg(most)::integer, 0), sqlc.arg(force)::boolean,
                         sqlc.arg(for_replay)::boolean)::text;

-- name: Replay :one
SELECT stint.replay(sqlc.arg(id)::bigint, nullif(sqlc.arg(payload)::text, '')::jsonb, sqlc.arg(force)::boolean,
                    nullif(sqlc.arg(note)::text, ''), sqlc.arg(new_outbound_key)::boolean)::text;

-- name: Resolve :one
SELECT stint.resolve(sqlc.arg(id)::bigint, nullif(sqlc.arg(result)::text, '')::jsonb,
                     nullif(sqlc.arg(note)::text, ''))::text;

-- name: Discard :one
SELECT stint.discard(sqlc.arg(id)::bigint, sqlc.arg(force)::boolean, nullif(sqlc.arg(note)::text, ''))::text;

-- name: Erase :one
SELECT stint.erase(sqlc.arg(id)::bigint, nullif(sqlc.arg(note)::text, ''))::text;

-- name: ReplayMany :one
SELECT json_build_object('taken', json_agg(id) FILTER (WHERE answer = 'replayed'),
                         'need_force', count(*) FILTER (WHERE answer = 'needs_force'),
                         'key_taken', count(*) FILTER (WHERE answer = 'key_taken'))::text
FROM stint._replay(ARRAY(SELECT jsonb_array_elements(sqlc.arg(ids)::text::jsonb)::bigint), NULL,
                   sqlc.arg(force)::boolean, nullif(sqlc.arg(note)::text, ''),
                   sqlc.arg(died_before)::timestamptz, sqlc.arg(scope)::text::jsonb);

-- name: DiscardMany :one
SELECT json_build_object('taken', json_agg(id) FILTER (WHERE answer = 'discarded'))::text
FROM stint._discard(ARRAY(SELECT jsonb_array_elements(sqlc.arg(ids)::text::jsonb)::bigint), sqlc.arg(force)::boolean,
                    nullif(sqlc.arg(note)::text, ''), sqlc.arg(died_before)::timestamptz, sqlc.arg(scope)::text::jsonb);

-- name: ResolveMany :one
SELECT json_build_object('taken', json_agg(id) FILTER (WHERE answer = 'resolved'))::text
FROM stint._resolve(ARRAY(SELECT jsonb_array_elements(sqlc.arg(ids)::text::jsonb)::bigint), NULL,
                    nullif(sqlc.arg(note)::text, ''), sqlc.arg(died_before)::timestamptz, sqlc.arg(scope)::text::jsonb);

-- name: Unsucceeded :one
SELECT coalesce(json_agg(json_build_object(
           'id', j.id,
           'failed', NOT stint._is_live(j.state) OR j.attempts > 0 OR j.crashes > 0,
           'error', CASE WHEN j.state = 'cancelled' THEN 'cancelled' ELSE left(j.last_error, 200) END
       ) ORDER BY j.id), '[]')::text
FROM stint.all_jobs AS j
WHERE j.id = ANY (ARRAY(SELECT jsonb_array_elements(sqlc.arg(ids)::text::jsonb)::bigint)) AND j.state <> 'succeeded';

-- name: DepthAndDead :one
WITH named AS (SELECT jsonb_array_elements_text(sqlc.arg(queues)::text::jsonb) AS queue)
SELECT (SELECT count(*) FROM stint.all_jobs AS j
        WHERE j.queue IN (SELECT queue FROM named) AND j.finished_at IS NULL)::bigint AS depth,
       (SELECT count(*) FROM stint.dead_letters AS d WHERE d.queue IN (SELECT queue FROM named))::bigint AS dead;

-- name: FollowedUpInError :one
SELECT coalesce(json_agg(f), '[]')::text
FROM (SELECT l.queue, count(*) AS count,
             (array_agg(json_build_object('job_id', l.job_id, 'follow_up_id', l.follow_up_id)
                        ORDER BY l.succeeded_at DESC))[1:10] AS latest
      FROM stint._follow_ups AS l WHERE l.succeeded_at > now() - interval '7 days' GROUP BY l.queue) AS f;
