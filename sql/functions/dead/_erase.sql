CREATE OR REPLACE FUNCTION stint._erase(ids bigint[], OUT erased bigint[], OUT copied boolean)
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    d stint.dead_letters;
    j stint.jobs;
BEGIN
    PERFORM stint._index_audit(NULL, wait => true);
    PERFORM stint._discard_flows(ids);
    FOR d IN DELETE FROM stint.dead_letters AS l WHERE l.id = ANY (ids) RETURNING * LOOP
        -- stint._finish would free the key, so it is put back on the row afterwards.
        j := stint._job_of(d);
        j.idempotency_key := NULL;
        j.payload := '{}';
        PERFORM stint._finish(j, 'discarded', d.worker);
        UPDATE stint.finished_jobs AS f SET idempotency_key = d.idempotency_key
        WHERE f.id = d.id AND d.idempotency_key IS NOT NULL;
        erased := erased || d.id;
    END LOOP;
    IF erased IS NOT NULL THEN
        PERFORM stint._forget_dead(erased);
    END IF;

    WITH history AS (
        UPDATE stint.finished_jobs AS f
        SET payload = '{}', result = NULL, errors = NULL, metadata = NULL, checkpoint = NULL,
            _extras = coalesce(f._extras, '{}') - 'began' || '{"erased": true}'
        WHERE f.id = ANY (ids) RETURNING f.id
    )
    SELECT ARRAY(TABLE history) INTO erased;
    -- In a statement of its own, since retention may have moved a result here while that one waited.
    WITH kept AS (
        UPDATE stint._outcomes AS o SET result = NULL WHERE o.job_id = ANY (ids) RETURNING o.job_id
    ), quoted AS (
        DELETE FROM stint._quoted_errors AS q WHERE q.job_id = ANY (ids) RETURNING q.entry_id
    ), quotes AS (
        UPDATE stint.audit_log AS a SET details = jsonb_set(a.details, '{old_payload,last_error}', '""')
        WHERE a.id = ANY (ARRAY(TABLE quoted)) AND a.job_id <> ALL (ids) RETURNING true
    ), entries AS (
        UPDATE stint.audit_log AS a SET details = (a.details - 'old_payload') #- '{scope,error}' #- '{scope,cause}'
        WHERE a.job_id = ANY (ids) RETURNING true
    ), for_waiters AS (
        UPDATE stint._blocker_outcomes AS c SET result = NULL WHERE c.job_id = ANY (ids) RETURNING true
    ), logs AS (
        DELETE FROM stint.logs AS l WHERE l.job_id = ANY (ids)
    ), progress AS (
        DELETE FROM stint._progress AS p WHERE p.job_id = ANY (ids)
    )
    SELECT erased || ARRAY(TABLE kept), EXISTS (TABLE quotes UNION ALL TABLE entries UNION ALL TABLE for_waiters)
    INTO erased, copied;
    copied := stint._erase_flows(erased, ids) OR copied;
END
$$;

COMMENT ON FUNCTION stint._erase IS
    'Scrubs jobs that have ended, and their copies apart from those in follow-ups. '
    'erased are those that it found, and copied says whether it found any copy.';
