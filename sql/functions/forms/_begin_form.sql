CREATE OR REPLACE FUNCTION stint._begin_form(of_token text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM stint._forms AS f WHERE f.token = ANY (ARRAY(
        SELECT l.token FROM stint._forms AS l WHERE l.sent_at < now() - interval '7 days' FOR UPDATE SKIP LOCKED));
    INSERT INTO stint._forms (token) VALUES (of_token) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        RETURN true;
    END IF;
    -- A browser that sends a form again has dropped the first answer, and so has not shown its notice.
    UPDATE stint._forms AS f SET marks = array_remove(f.marks, 'shown') WHERE f.token = of_token;
    RETURN false;
END
$$;

COMMENT ON FUNCTION stint._begin_form IS 'Whether this is the first time that a form is sent. Access: operator.';
