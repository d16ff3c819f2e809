CREATE OR REPLACE FUNCTION stint._check_items(jobs jsonb) RETURNS void
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    fields constant text[] := '{queue,payload,idempotency_key,run_at,delay,priority,max_attempts,correlation_id,metadata,ordering_key,tenant,debounce_key}';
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
        SELECT f.n, f.fault, f.item INTO bad FROM (
            SELECT i.n, i.item, CASE
                WHEN jsonb_typeof(i.item) <> 'object' THEN 'shape'
                WHEN i.item - fields <> '{}' THEN 'field'
                WHEN i.item ->> 'run_at' IS NOT NULL AND i.item ->> 'delay' IS NOT NULL THEN 'delay'
                WHEN i.item ? 'run_at' AND NOT stint._is_time(i.item ->> 'run_at') THEN 'form'
                WHEN i.item ? 'delay' AND NOT stint._is_duration(i.item ->> 'delay') THEN 'form'
                ELSE stint._fault(i.queue, octet_length(i.payload::text), i.idempotency_key, i.run_at, i.priority, i.max_attempts,
                                  i.correlation_id, i.metadata, i.ordering_key, i.tenant, i.debounce_key) END AS fault
            FROM stint._items(jobs, now()) AS i) AS f
        WHERE f.fault IS NOT NULL LIMIT 1;
    EXCEPTION WHEN data_exception THEN
        PERFORM stint._check_casts(jobs);
        RAISE;
    END;

    IF bad.fault = 'shape' THEN
        RAISE EXCEPTION 'job %: not a JSON object', bad.n USING ERRCODE = 'ST400', HINT = example;
    ELSIF bad.fault = 'field' THEN
        RAISE EXCEPTION 'job %: unknown field "%"', bad.n, (SELECT left(min(k), 64) FROM jsonb_object_keys(bad.item - fields) AS k)
            USING ERRCODE = 'ST400', HINT = format('The fields are %s.', array_to_string(fields, ', '));
    ELSIF bad.fault = 'delay' THEN
        RAISE EXCEPTION 'job %: run_at and delay are both given', bad.n USING ERRCODE = 'ST400', HINT = 'Give one of them.';
    ELSIF bad.fault = 'form' THEN
        PERFORM stint._check_casts(jobs);
    ELSIF FOUND THEN
        PERFORM stint._refuse(bad.fault, format('job %s: ', bad.n));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_items IS 'Raises, naming the job, if the argument of stint.enqueue_many breaks a rule.';
