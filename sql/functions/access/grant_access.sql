CREATE OR REPLACE FUNCTION stint.grant_access(role text, access text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF access IS NULL OR access NOT IN ('producer', 'worker', 'operator', 'reader') THEN
        RAISE EXCEPTION 'unknown access "%"', access
            USING ERRCODE = 'ST400', HINT = 'Give producer, worker, operator or reader.';
    END IF;
    PERFORM stint._record_roles();
    INSERT INTO stint._access (role, access) VALUES (pg_get_userbyid(stint._role(role)), access) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        INSERT INTO stint.audit_log (action, details)
        VALUES ('grant_access', jsonb_build_object('role', role, 'access', access));
    END IF;
    PERFORM stint._apply_grants();
END
$$;

COMMENT ON FUNCTION stint.grant_access IS
    'Lets a role act as a producer, worker, operator or reader, now and after later migrations. '
    'Only the schema''s owner may call it.';
