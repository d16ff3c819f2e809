-- name: Configure :one
SELECT true::boolean FROM stint.configure(sqlc.arg(settings)::text::jsonb, nullif(sqlc.arg(note)::text, ''));

-- name: GlobalSettings :one
SELECT json_build_object(
    'keep_audit_seconds', (SELECT extract(epoch FROM s.keep_audit) FROM stint.settings AS s))::text;
