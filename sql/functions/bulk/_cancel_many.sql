CREATE OR REPLACE FUNCTION stint._cancel_many(ids bigint[], idle bigint[]) RETURNS integer
LANGUAGE plpgsql
AS $$
DECLARE
    asked bigint[];
    due bigint[] := ARRAY(SELECT j.id FROM stint.jobs AS j WHERE j.id = ANY (idle) AND j.run_at <= clock_timestamp());
BEGIN
    IF idle <> '{}' THEN
        PERFORM stint._finish_many(idle, 'cancelled'), stint._note_unrun(due);
    END IF;
    asked := ARRAY(SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids));
    INSERT INTO stint._cancellations (job_id) SELECT a.id FROM unnest(asked) AS a (id)
    WHERE (SELECT true FROM stint._cancellations AS c WHERE c.job_id = a.id LIMIT 1) IS NULL;
    RETURN (SELECT count(*) FROM (SELECT unnest(idle) UNION SELECT unnest(asked)) AS j);
END
$$;

COMMENT ON FUNCTION stint._cancel_many IS
    'Cancels the idle jobs, which the caller has locked with stint._lock_unleased, and asks the other live ones '
    'to stop. Returns how many there were of both.';
