CREATE OR REPLACE FUNCTION stint.revoke_access(role text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    target regrole := to_regrole(quote_ident(role));
BEGIN
    PERFORM stint._record_roles();
    -- After a restore, a role may be recorded that does not exist.
    DELETE FROM stint._access AS a WHERE a.role = revoke_access.role::name::text COLLATE "C";
    IF NOT FOUND THEN
        PERFORM stint._role(role);
        RETURN;
    END IF;
    -- The owner would lose the use of its own schema.
    IF target <> stint._role(current_user) THEN
        EXECUTE format('REVOKE ALL ON ALL FUNCTIONS IN SCHEMA stint FROM %s', target);
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA stint FROM %s', target);
        EXECUTE format('REVOKE ALL ON SCHEMA stint FROM %s', target);
    END IF;
    INSERT INTO stint.audit_log (action, details) VALUES ('revoke_access', jsonb_build_object('role', role));
END
$$;

COMMENT ON FUNCTION stint.revoke_access IS
    'Takes back all that stint.grant_access gave a role. Only the schema''s owner may call it.';
