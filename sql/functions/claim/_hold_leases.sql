-- Above READ COMMITTED, an acknowledgement fails if its job's row has changed since the transaction's snapshot, as
-- it does at each renewal. So such a transaction locks the row first. stint._heartbeat and stint._rescue skip a locked
-- row, and the transaction's timeouts end a holder that has frozen.
CREATE OR REPLACE FUNCTION stint._hold_leases(ids bigint[], tokens bigint[]) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
BEGIN
    IF cardinality(ids) > (SELECT count(*) FROM (
        SELECT FROM stint.jobs AS j WHERE j.id = ANY (ids) AND j._lease_token = tokens[width_bucket(j.id, ids)]
        FOR UPDATE) AS l)
    THEN
        RAISE EXCEPTION 'a job is no longer leased to this attempt' USING ERRCODE = 'ST410';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._hold_leases IS
    'Locks the rows of leased jobs, given by ascending id, or raises if a lease was lost. Access: worker.';
