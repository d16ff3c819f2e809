CREATE OR REPLACE FUNCTION stint._was_erased(f stint.finished_jobs) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF f._extras ? 'erased' OR f.payload <> '{}' THEN
        RETURN (f._extras ? 'erased') IS TRUE;
    END IF;
    -- Schema version 2 recorded an erasure only here.
    RETURN EXISTS (SELECT FROM stint.audit_log AS a WHERE a.job_id = f.id AND a.action = 'erase');
END
$$;

COMMENT ON FUNCTION stint._was_erased IS 'Whether a finished job''s payload has been scrubbed.';
