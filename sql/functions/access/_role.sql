CREATE OR REPLACE FUNCTION stint._role(name text) RETURNS regrole
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    role regrole := to_regrole(quote_ident(name));
BEGIN
    IF role IS NULL THEN
        RAISE EXCEPTION 'role "%" does not exist', name
            USING ERRCODE = 'ST404', HINT = 'Check its spelling, or make it with CREATE ROLE.';
    END IF;
    RETURN role;
END
$$;

COMMENT ON FUNCTION stint._role IS 'The role with exactly this name.';
