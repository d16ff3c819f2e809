CREATE OR REPLACE FUNCTION stint._take_idle(job_id bigint) RETURNS stint.jobs
LANGUAGE plpgsql
SET enable_seqscan = off
AS $$
DECLARE
    locked bigint[] := stint._lock_unleased(ARRAY[job_id], wait => false);
    j stint.jobs;
BEGIN
    DELETE FROM stint.jobs AS d WHERE d.id = locked[1] RETURNING * INTO j;
    IF NOT FOUND THEN
        DELETE FROM stint._waiting_jobs AS d WHERE d.id = locked[1] RETURNING * INTO j;
    END IF;
    RETURN j;
END
$$;

COMMENT ON FUNCTION stint._take_idle IS
    'Deletes and returns a live job that has no lease and that nobody has locked. Its id is null if there is none.';
