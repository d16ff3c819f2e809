CREATE OR REPLACE FUNCTION stint._spend(limits text, tids tid[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE stint._limits AS l
    SET tokens = l.tokens - cardinality(tids),
        job_ids = CASE WHEN l.job_ids IS NOT NULL
                       THEN l.job_ids || ARRAY(SELECT j.id FROM stint.jobs AS j WHERE j.ctid = ANY (tids)) END
    WHERE l.name = limits;
END
$$;

COMMENT ON FUNCTION stint._spend IS
    'Counts jobs that are about to be leased against the limits that stint._allowance locked.';
