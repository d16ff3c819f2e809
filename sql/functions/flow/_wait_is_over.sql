CREATE OR REPLACE FUNCTION stint._wait_is_over(s stint._steps) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    step integer;
BEGIN
    IF s.state <> 'waiting' OR s.deadline <= clock_timestamp() THEN
        RETURN true;
    END IF;
    FOREACH step IN ARRAY coalesce(s.awaits, '{}') LOOP
        IF stint._answered(s.job_id, step) THEN
            RETURN true;
        END IF;
    END LOOP;
    IF s.signals IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM stint._signals AS g
                   WHERE g.job_id = s.job_id AND g.name = ANY (s.signals) AND g.read_by IS NULL);
END
$$;

COMMENT ON FUNCTION stint._wait_is_over IS 'Whether stint._resume_flow would find an outcome for this step.';
