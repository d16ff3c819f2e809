CREATE OR REPLACE FUNCTION stint._limits_name(queue text, limit_group text) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce('group ' || limit_group, 'queue ' || queue)
$$;

COMMENT ON FUNCTION stint._limits_name IS 'The row of stint._limits that a queue draws on.';
