-- No SET clause, so that the planner inlines it.
CREATE OR REPLACE FUNCTION stint._named_tenant(tenant text, extras jsonb) RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE WHEN extras -> 'inherited_tenant' IS NULL THEN tenant END
$$;

COMMENT ON FUNCTION stint._named_tenant IS
    'The tenant that a job''s key is checked against: null, which matches any, unless the job named its own.';
