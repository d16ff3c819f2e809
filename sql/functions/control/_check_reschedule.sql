CREATE OR REPLACE FUNCTION stint._check_reschedule(run_at timestamptz, priority integer) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    fault text := stint._fault('any', 0, NULL, run_at, priority, NULL, NULL, NULL, NULL, NULL, NULL);
BEGIN
    IF run_at IS NULL AND priority IS NULL THEN
        RAISE EXCEPTION 'run_at and priority are both null, so nothing would change'
            USING ERRCODE = 'ST400', HINT = 'To run the job at once, pass run_at => now().';
    ELSIF fault = 'run_at' THEN
        RAISE EXCEPTION 'run_at must be in the years 1 to 9999'
            USING ERRCODE = 'ST400', HINT = 'To keep a job from ever running, cancel it.';
    ELSIF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_reschedule IS 'Raises unless a job can be given this time and priority.';
