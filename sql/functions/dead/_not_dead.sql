CREATE OR REPLACE FUNCTION stint._not_dead(job_id bigint) RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN CASE WHEN EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.id = job_id AND d.reason = 'undone')
                THEN 'undone' WHEN stint._state(job_id) IS NULL THEN 'not_found' ELSE 'not_dead' END;
END
$$;

COMMENT ON FUNCTION stint._not_dead IS
    'The answer for an id that was not among the dead letters to act on: undone, not_dead or not_found.';
