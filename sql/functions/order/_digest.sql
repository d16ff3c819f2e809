-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._digest(key text) RETURNS bytea
LANGUAGE sql STABLE
AS $$
    SELECT sha256(convert_to(key, getdatabaseencoding()))
$$;

COMMENT ON FUNCTION stint._digest IS 'How stint._floors names a line.';
