-- name: DueSchedules :one
SELECT now::timestamptz, due::text, stint._until_tick(now)::double precision AS until_next FROM stint._due_schedules();

-- name: FireSchedules :one
SELECT stint._until_tick(sqlc.arg(planned_at)::timestamptz)::double precision AS until_next, moved::integer, gaps::text
FROM stint._fire_schedules(sqlc.arg(plans)::text::jsonb);

-- name: ScheduleClock :one
SELECT clock_timestamp()::timestamptz;

-- name: SetSchedule :one
SELECT stint._set_schedule(sqlc.arg(definition)::text::jsonb, nullif(sqlc.arg(note)::text, ''))::boolean;

-- name: ListSchedules :one
SELECT clock_timestamp()::timestamptz AS now,
       stint._list_schedules(nullif(sqlc.arg(name)::text, ''))::text AS schedules;

-- name: PauseSchedule :one
SELECT stint._pause_schedule(sqlc.arg(name)::text, nullif(sqlc.arg(note)::text, ''))::boolean;

-- name: ResumeSchedule :one
SELECT stint._resume_schedule(
    sqlc.arg(name)::text, sqlc.arg(cron)::text, sqlc.arg(zone)::text, sqlc.arg(next_at)::timestamptz,
    nullif(sqlc.arg(note)::text, ''), nullif(sqlc.arg(skipped)::bigint, 0),
    sqlc.arg(skipped_until)::timestamptz)::boolean;

-- name: RunSchedule :one
SELECT coalesce(stint._run_schedule(sqlc.arg(name)::text, nullif(sqlc.arg(note)::text, '')), 0)::bigint;

-- name: DeleteSchedule :one
SELECT stint._delete_schedule(sqlc.arg(name)::text, nullif(sqlc.arg(note)::text, ''))::boolean;

-- name: DeclareSchedules :one
SELECT true::boolean FROM stint._declare_schedules(
    sqlc.arg(id)::bigint, sqlc.arg(source)::text, sqlc.arg(digest)::text, sqlc.arg(definitions)::text::jsonb,
    sqlc.arg(lease_seconds)::double precision);

-- name: EndDeclaration :one
SELECT true::boolean FROM stint._end_declaration(sqlc.arg(id)::bigint);

-- name: OverdueSchedules :one
SELECT coalesce(json_agg(json_build_object(
    'name', s.name, 'cron', s.cron, 'zone', s.zone, 'queue', s.queue,
    'late', extract(epoch FROM statement_timestamp() - s.next_at)
) ORDER BY s.name), '[]')::text
FROM stint.schedules AS s WHERE s.next_at < statement_timestamp() - interval '30 seconds';
