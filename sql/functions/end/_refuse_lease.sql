-- No message quotes the lease, since errors are stored and logged.
CREATE OR REPLACE FUNCTION stint._refuse_lease(lease text, job_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF coalesce(lease, '') = '' THEN
        PERFORM stint._refuse('lease_empty');
    ELSIF lease !~ '^[0-9]{1,18}_[0-9a-f]{44}$' THEN
        PERFORM stint._refuse('lease_garbled');
    ELSIF right(lease, 4) <> left(encode(sha256(left(lease, -4)::bytea), 'hex'), 4) THEN
        PERFORM stint._refuse('lease_garbled');
    ELSIF left(right(lease, 12), 8) <> left(right(stint._lease_text(0, 0), 12), 8) THEN
        PERFORM stint._refuse('lease_elsewhere', format('in database "%s": ', current_database()));
    END IF;
    PERFORM stint._lease_lost(job_id);
END
$$;

COMMENT ON FUNCTION stint._refuse_lease IS 'Raises the error for a lease that matches no running attempt.';
