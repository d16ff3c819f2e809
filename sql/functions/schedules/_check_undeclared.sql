CREATE OR REPLACE FUNCTION stint._check_undeclared(schedule text) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    -- An expiry further off than a lease comes from a clock that has since gone back.
    declarer text := (SELECT min(d.source) FROM stint._declarations AS d
                      WHERE schedule = ANY (d.names) AND d.stopped_at IS NULL
                        AND d.expires_at > now AND d.expires_at < now + interval '1 minute');
BEGIN
    IF declarer IS NOT NULL THEN
        RAISE EXCEPTION 'schedule "%" is declared by "%", which is running and would undo this', schedule, declarer
            USING ERRCODE = 'ST400', HINT = 'Change it there, or pause it.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_undeclared IS 'Raises if a running process declares the schedule.';
