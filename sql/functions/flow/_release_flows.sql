CREATE OR REPLACE FUNCTION stint._release_flows(ids bigint[]) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
BEGIN
    -- With one snapshot for the whole transaction, locking a flow that has changed since would raise.
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN '{}';
    END IF;
    ids := ARRAY(
        SELECT w.id FROM stint._waiting_jobs AS w,
        LATERAL (SELECT l AS step FROM stint._steps AS l
                 WHERE l.job_id = w.id AND l.seq = (w._extras -> 'awaits')::integer OFFSET 0) AS s
        WHERE w.id = ANY (ids) AND stint._wait_is_over(s.step));
    RETURN CASE WHEN ids = '{}' THEN ids ELSE stint._release_waiters(ids) END;
END
$$;

COMMENT ON FUNCTION stint._release_flows IS
    'Releases those of the flows whose wait is over and that nobody has locked, and returns their ids.';
