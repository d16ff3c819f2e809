-- A sender holds one of these two locks, shared, from before it reads the clock until it commits. They are let go of at
-- once here, so that no sender waits for a worker. Any sender that comes later reads a time after the deadline.
CREATE OR REPLACE FUNCTION stint._no_open_signal(flow_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF NOT (pg_try_advisory_xact_lock(1937008963, hashint8(flow_id)) AND pg_try_advisory_xact_lock(1937008961, 0)) THEN
        RAISE lock_not_available;
    END IF;
    -- Rolling back to the start of a block is the only way to let go of a transaction's lock.
    RAISE no_data_found;
EXCEPTION
    WHEN lock_not_available THEN RETURN false;
    WHEN no_data_found THEN RETURN true;
END
$$;

COMMENT ON FUNCTION stint._no_open_signal IS 'Whether no transaction that is still open can have signalled this flow.';
