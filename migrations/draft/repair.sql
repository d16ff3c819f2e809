-- A regrole cannot be restored or replicated where its role is missing. So a role is recorded by
-- name, and its oid serves only to follow a rename.
DELETE FROM stint._access AS a WHERE NOT EXISTS (SELECT FROM pg_roles AS r WHERE r.oid = a.role);
ALTER TABLE stint._access ADD COLUMN role_id oid, ADD COLUMN table_id oid;
UPDATE stint._access SET role_id = role, table_id = tableoid;
ALTER TABLE stint._access ALTER COLUMN role TYPE text COLLATE "C" USING pg_get_userbyid(role);

COMMENT ON COLUMN stint._access.role IS 'The role''s name, when its grants were last applied.';
COMMENT ON COLUMN stint._access.role_id IS 'Its oid at that time.';
COMMENT ON COLUMN stint._access.table_id IS
    'This table''s oid at that time. It differs in a restored or replicated row, whose role_id means nothing.';
