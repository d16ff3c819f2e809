-- name: ConfigureTenant :one
SELECT true::boolean FROM stint.configure_tenant(
    sqlc.arg(queue)::text, sqlc.arg(tenant)::text, sqlc.arg(settings)::text::jsonb, nullif(sqlc.arg(note)::text, ''));

-- name: TenantStatus :one
SELECT coalesce(json_agg(t ORDER BY t.queue, t.tenant), '[]')::text
FROM stint.tenant_status AS t WHERE sqlc.arg(queue)::text IN ('', t.queue);

-- name: OpenBreakers :one
SELECT coalesce(json_agg(t), '[]')::text
FROM (SELECT DISTINCT ON (s.queue) s.queue, s.tenant, s.opened_at FROM stint.tenant_status AS s
      WHERE s.opened_at IS NOT NULL ORDER BY s.queue, s.opened_at) AS t;
