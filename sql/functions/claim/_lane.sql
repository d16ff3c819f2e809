CREATE OR REPLACE FUNCTION stint._lane(priority integer, tenant text) RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(priority, 0) * 2 + (tenant IS NOT NULL)::integer
$$;

COMMENT ON FUNCTION stint._lane IS 'A job''s lane. Jobs with a tenant get one of their own at each priority, so the others are claimed with no thought of fairness.';
