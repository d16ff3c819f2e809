CREATE OR REPLACE FUNCTION stint._set_schedule(definition jsonb, why text DEFAULT NULL) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_undeclared(definition ->> 'name');
    RETURN stint._put_schedule(definition, NULL, why);
END
$$;

COMMENT ON FUNCTION stint._set_schedule IS
    'Makes or changes a schedule that no running process declares. Access: operator, worker.';
