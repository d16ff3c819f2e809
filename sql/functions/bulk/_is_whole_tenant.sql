CREATE OR REPLACE FUNCTION stint._is_whole_tenant(filter jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT filter ? 'tenant' AND filter - 'tenant' - 'queue' = '{}'
$$;

COMMENT ON FUNCTION stint._is_whole_tenant IS 'Whether a filter selects all of a tenant, in one queue or in every one.';
