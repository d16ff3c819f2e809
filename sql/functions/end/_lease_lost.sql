-- Raising, not returning false, is what rolls a stalled attempt's effect back.
CREATE OR REPLACE FUNCTION stint._lease_lost(job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    RAISE EXCEPTION 'job % is no longer leased to this attempt', job_id USING ERRCODE = 'ST410',
        HINT = 'Another attempt has it, or it has ended. This transaction must not commit.';
END
$$;

COMMENT ON FUNCTION stint._lease_lost IS 'Raises the error of a fence that matched nothing.';
