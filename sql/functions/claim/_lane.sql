CREATE OR REPLACE FUNCTION stint._lane(priority integer, tenant text) RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce(priority, 0) * 2 + (tenant IS NOT NULL)::integer
$$;

COMMENT ON FUNCTION stint._lane IS
    'A job''s lane: twice its priority, plus 1 if it has a tenant. Each lane of a queue is a range of the claim '
    'index and is claimed on its own, so jobs with no tenant pay nothing for fairness.';
