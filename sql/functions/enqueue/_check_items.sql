CREATE OR REPLACE FUNCTION stint._check_items(jobs jsonb) RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    example constant text := 'Pass something like ''[{"queue": "charges", "payload": {"order_id": 42}}]''.';
    bad record;
BEGIN
    IF jsonb_typeof(jobs) IS DISTINCT FROM 'array' THEN
        RAISE EXCEPTION 'jobs must be a JSON array' USING ERRCODE = 'ST400', HINT = example;
    ELSIF jsonb_array_length(jobs) > 100000 THEN
        RAISE EXCEPTION '% jobs are more than the 100,000 that one call takes', jsonb_array_length(jobs)
            USING ERRCODE = 'ST413', HINT = 'Make several calls in one transaction.';
    END IF;

    -- The block writes nothing, so it uses no subtransaction id.
    BEGIN
        SELECT min(f.n) FILTER (WHERE f.fault IS NOT NULL) AS n,
               (array_agg(f.fault) FILTER (WHERE f.fault IS NOT NULL))[1] AS fault, bool_or(f.special) AS mixed
        INTO bad FROM (
            SELECT i.n, CASE
                WHEN jsonb_typeof(i.item) <> 'object' THEN 'shape'
                WHEN i.item ->> 'run_at' IS NOT NULL AND i.item ->> 'delay' IS NOT NULL THEN 'delay'
                WHEN i.item ? 'run_at' AND NOT stint._is_time(i.item ->> 'run_at') THEN 'form'
                WHEN i.item ? 'delay' AND NOT stint._is_duration(i.item ->> 'delay') THEN 'form'
                ELSE stint._fault(i.queue, octet_length(i.payload::text), i.idempotency_key, i.run_at, i.priority,
                                  i.max_attempts, i.correlation_id, i.metadata, i.ordering_key,
                                  i.tenant, i.debounce_key)
                END AS fault,
                CASE WHEN jsonb_typeof(i.item) = 'object'
                     THEN num_nonnulls(i.debounce_key, i.options) > 0 END AS special
            FROM stint._items(jobs, now()) AS i OFFSET 0) AS f;
    EXCEPTION WHEN data_exception THEN
        PERFORM stint._check_casts(jobs);
        RAISE;
    END;

    IF bad.fault = 'shape' THEN
        RAISE EXCEPTION 'job %: not a JSON object', bad.n USING ERRCODE = 'ST400', HINT = example;
    ELSIF bad.fault = 'delay' THEN
        RAISE EXCEPTION 'job %: run_at and delay are both given', bad.n
            USING ERRCODE = 'ST400', HINT = 'Give one of them.';
    ELSIF bad.fault = 'form' THEN
        PERFORM stint._check_casts(jobs);
    ELSIF bad.fault IS NOT NULL THEN
        -- A misspelt field, which may be why the queue is missing, is the better thing to report.
        PERFORM stint._read_options(NULL, i.options - 'keep_earliest', format('job %s: ', bad.n))
        FROM stint._items(jsonb_build_array(jobs -> (bad.n::integer - 1)), now()) AS i WHERE i.options IS NOT NULL;
        PERFORM stint._refuse(bad.fault, format('job %s: ', bad.n));
    END IF;
    RETURN bad.mixed IS TRUE;
END
$$;

COMMENT ON FUNCTION stint._check_items IS
    'Raises, naming the job, if the argument of stint.enqueue_many breaks a rule. '
    'Returns whether any job has a debounce key or options, which stint._new_job goes on to check.';
