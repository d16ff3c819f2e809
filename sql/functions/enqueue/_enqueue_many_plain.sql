-- The fast path of stint.enqueue_many. With no options there is nothing to parse, check or look up, so this reads
-- the list once instead of three times.
CREATE OR REPLACE FUNCTION stint._enqueue_many_plain(new_queue text, payloads jsonb) RETURNS bigint[]
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    application text := nullif(current_setting('application_name'), '');
    inherited text := nullif(current_setting('stint.correlation_id', true), '');
    inherited_tenant text := nullif(current_setting('stint.tenant', true), '');
    lane smallint := stint._lane(0, inherited_tenant);
    now timestamptz := clock_timestamp();
    ids bigint[];
    largest integer;
    fault text;
BEGIN
    WITH inserted AS (
        INSERT INTO stint.jobs AS j (
            id, run_at, created_at, _bytes, priority, _lane, _wakes, queue, payload, producer, correlation_id, tenant)
        SELECT nextval('stint._job_ids'), now, now, octet_length(p.payload::text), 0, lane, p.n = 1,
               new_queue, p.payload, application, inherited, inherited_tenant
        FROM jsonb_array_elements(payloads) WITH ORDINALITY AS p (payload, n)
        RETURNING j.id, j._bytes
    )
    SELECT array_agg(i.id), max(i._bytes) INTO ids, largest FROM inserted AS i;

    fault := stint._fault(new_queue, largest, NULL, NULL, NULL, NULL, NULL, NULL, NULL, inherited_tenant, NULL);
    IF fault IS NOT NULL THEN
        PERFORM stint._refuse(fault);
    END IF;
    PERFORM stint._check_depth(new_queue, ids[cardinality(ids)]);
    RETURN ids;
END
$$;

COMMENT ON FUNCTION stint._enqueue_many_plain IS
    'Enqueues a job with no options for each element of an array, and returns their ids in order. Access: producer.';
