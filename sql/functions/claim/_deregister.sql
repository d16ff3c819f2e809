CREATE OR REPLACE FUNCTION stint._deregister(worker_id bigint) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM stint.workers AS w WHERE w.id = worker_id;
END
$$;

COMMENT ON FUNCTION stint._deregister IS 'Takes a worker that holds no more leases off the list. Access: worker.';
