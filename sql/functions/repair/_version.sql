CREATE OR REPLACE FUNCTION stint._version() RETURNS integer
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    RETURN 4;
END
$$;

COMMENT ON FUNCTION stint._version IS
    'The schema''s version, for a schema-only dump, which lacks the rows of stint._migrations.';
