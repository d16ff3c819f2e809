CREATE OR REPLACE FUNCTION stint._release_claim(token bigint) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    released integer;
BEGIN
    UPDATE stint.jobs AS j SET leased_until = NULL, _lease_token = NULL, worker_id = NULL WHERE j._lease_token = token;
    GET DIAGNOSTICS released = ROW_COUNT;
    IF released > 0 THEN
        PERFORM pg_notify('stint', '');
    END IF;
    RETURN released;
END
$$;

COMMENT ON FUNCTION stint._release_claim IS
    'Gives back, uncharged, the jobs of a claim whose answer never arrived. It reads the whole table. Access: worker.';
