-- Only claims and stint.move_queue take this lock, so no producer or handler can hold a line up. Without it a
-- job could be parked just after its line had moved on, and be stranded.
CREATE OR REPLACE FUNCTION stint._lock_lines(queue text) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- With one snapshot for the whole claim, it would not see what the lock's last holder did.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE EXCEPTION 'ordered jobs cannot be claimed at isolation level %', current_setting('transaction_isolation')
            USING ERRCODE = 'ST400',
            HINT = 'Set default_transaction_isolation to ''read committed'' for the worker''s role.';
    END IF;
    RETURN pg_try_advisory_xact_lock(1937008946, hashtext(queue));
END
$$;

COMMENT ON FUNCTION stint._lock_lines IS
    'Tries for the right to park and unpark a queue''s ordered jobs, until the transaction ends.';
