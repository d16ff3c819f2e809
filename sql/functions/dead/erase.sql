CREATE OR REPLACE FUNCTION stint.erase(id bigint, note text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    state text COLLATE "C";
    queue text COLLATE "C";
    correlation text COLLATE "C";
    d stint.dead_letters;
    j stint.jobs;
    copies record;
BEGIN
    -- The job may be moving between tables, so look until it is caught in one.
    LOOP
        state := stint._state(id);
        EXIT WHEN state IS NULL;
        IF stint._is_live(state) THEN
            RETURN 'not_finished';
        END IF;

        DELETE FROM stint.dead_letters AS l WHERE l.id = id RETURNING * INTO d;
        IF FOUND THEN
            -- stint._finish would free the key, so it is put back on the row below.
            j := stint._job_of(d);
            j.idempotency_key := NULL;
            j.payload := '{}';
            PERFORM stint._finish(j, 'discarded', d.worker);
            PERFORM stint._forget_dead(ARRAY[id]);
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('discard', d.queue, id, note, jsonb_build_object('reason', d.reason));
        END IF;

        UPDATE stint.finished_jobs AS f
        SET payload = '{}', result = NULL, errors = NULL, metadata = NULL, checkpoint = NULL,
            idempotency_key = coalesce(f.idempotency_key, d.idempotency_key)
        WHERE f.id = id RETURNING f.queue, coalesce(f.correlation_id, f.id::text) INTO queue, correlation;
        EXIT WHEN FOUND;
        UPDATE stint._outcomes AS o SET result = NULL WHERE o.job_id = id RETURNING o.queue INTO queue;
        EXIT WHEN FOUND;
    END LOOP;

    -- The copies may outlive the job's own history.
    copies := stint._erase_copies(id, correlation);
    IF state IS NULL AND NOT copies.copied THEN
        RETURN 'not_found';
    END IF;
    -- stint._erase_at_commit scrubs the follow-ups that this lists.
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    VALUES ('erase', queue, id, note,
            CASE WHEN copies.follow_ups <> '{}' THEN jsonb_build_object('follow_ups', copies.follow_ups) END);
    RETURN 'erased';
END
$$;

COMMENT ON FUNCTION stint.erase IS
    'Scrubs a finished or dead job''s payload, errors, metadata, checkpoint and result everywhere. '
    'A dead letter is discarded. The idempotency key is kept and still deduplicates. '
    'Returns erased, not_finished or not_found. Access: operator.';
