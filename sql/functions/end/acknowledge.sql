CREATE OR REPLACE FUNCTION stint.acknowledge(lease text, result jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    job_id bigint := CASE WHEN lease ~ '^[0-9]{1,18}_' THEN split_part(lease, '_', 1) END;
    -- The ids that this transaction has acknowledged, each between commas.
    earlier text := coalesce(nullif(current_setting('stint.acknowledged', true), ''), ',');
    has_written boolean := pg_current_xact_id_if_assigned() IS NOT NULL;
    j record;
BEGIN
    IF octet_length(result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    IF strpos(earlier, ',' || job_id || ',') > 0 THEN
        UPDATE stint.finished_jobs AS f SET result = coalesce(result, f.result)
        WHERE f.id = job_id AND stint._lease_text(f.id, f._lease_token) = lease RETURNING f._extras INTO j;
        IF FOUND THEN
            PERFORM stint._track_children(ARRAY[job_id], dead => false) WHERE j._extras ? 'parent';
            RETURN;
        END IF;
    END IF;

    SELECT l._lease_token AS token, coalesce(l.correlation_id, l.id::text) AS correlation_id, l.tenant,
           (SELECT w.name FROM stint.workers AS w WHERE w.id = l.worker_id) AS worker
    INTO j FROM stint.jobs AS l WHERE l.id = job_id;
    IF (stint._lease_text(job_id, j.token) = lease) IS NOT TRUE THEN
        PERFORM stint._refuse_lease(lease, job_id);
    END IF;
    -- The jobs that it enqueues from here on inherit, as in a Go handler. The lock shows "stint doctor" since when
    -- a job has been waiting for this transaction.
    PERFORM stint._acknowledge(job_id, j.token, j.worker, 0, result),
            set_config('stint.acknowledged', earlier || job_id || ',', true),
            set_config('stint.correlation_id', j.correlation_id, true),
            set_config('stint.tenant', coalesce(j.tenant, ''), true),
            pg_try_advisory_xact_lock_shared(1937008962, (date_part('epoch', now())::bigint % 2147483648)::integer);

    IF NOT has_written THEN
        -- This has stint._check_not_alone run at the commit.
        SET CONSTRAINTS stint.not_alone DEFERRED;
        UPDATE stint.finished_jobs AS f SET _lease_token = f._lease_token
        WHERE f.id = job_id AND set_config('stint.acknowledged_in', hashtext(current_query())::text, true) IS NOT NULL;
    END IF;
END
$$;

COMMENT ON FUNCTION stint.acknowledge IS
    'Finishes a job in the transaction of its effect, or raises ST410 if the attempt has lost its lease. '
    'A further call in the same transaction sets the result. Access: producer.';
