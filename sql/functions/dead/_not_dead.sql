CREATE OR REPLACE FUNCTION stint._not_dead(job_id bigint) RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN CASE WHEN stint._state(job_id) IS NULL THEN 'not_found' ELSE 'not_dead' END;
END
$$;

COMMENT ON FUNCTION stint._not_dead IS
    'The answer for an id that was not among the dead letters: not_dead, or not_found if there is no such job.';
