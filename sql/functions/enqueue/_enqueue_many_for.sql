CREATE OR REPLACE FUNCTION stint._enqueue_many_for(inherited_tenant text, jobs jsonb)
RETURNS TABLE (id bigint, duplicate boolean, state text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    usual text := coalesce(current_setting('stint.tenant', true), '');
BEGIN
    PERFORM set_config('stint.tenant', inherited_tenant, true);
    RETURN QUERY SELECT * FROM stint.enqueue_many(jobs);
    PERFORM set_config('stint.tenant', usual, true);
END
$$;

COMMENT ON FUNCTION stint._enqueue_many_for IS
    'stint.enqueue_many, where the jobs that name no tenant inherit this one. Access: producer.';
