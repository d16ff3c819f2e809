CREATE OR REPLACE FUNCTION stint._end_declaration(declarer bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    UPDATE stint._declarations AS d SET stopped_at = clock_timestamp() WHERE d.id = declarer;
END
$$;

COMMENT ON FUNCTION stint._end_declaration IS
    'Notes that a process that declared schedules is stopping. They go on ticking. Access: operator, worker.';
