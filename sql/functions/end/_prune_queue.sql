CREATE OR REPLACE FUNCTION stint._prune_queue(queue text, now timestamptz, batch integer) RETURNS integer
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    settings stint.queues;
    history_to timestamptz;
    keys_to timestamptz;
    pruned integer;
    expired record;
    freed_to timestamptz;
BEGIN
    SELECT * INTO settings FROM stint.queues AS q WHERE q.name = queue;
    history_to := now - coalesce(settings.keep_finished, '24 hours');
    keys_to := now - coalesce(settings.keep_keys, '30 days');

    -- stint._keep_outcome keeps what a repeat of a key needs.
    DELETE FROM stint.finished_jobs AS f WHERE f.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint.finished_jobs AS l WHERE l.queue = queue AND l.finished_at < history_to
        ORDER BY l.finished_at LIMIT batch FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS pruned = ROW_COUNT;

    FOR expired IN
        DELETE FROM stint._outcomes AS o WHERE o.ctid = ANY (ARRAY(
            SELECT l.ctid FROM stint._outcomes AS l WHERE l.queue = queue AND l.completed_at < keys_to
            ORDER BY l.completed_at LIMIT batch FOR UPDATE SKIP LOCKED))
        RETURNING o.job_id, o.key
    LOOP
        PERFORM stint._free_key(queue, expired.key, expired.job_id);
        pruned := pruned + 1;
    END LOOP;

    -- With keep_keys shorter than keep_finished, keys are freed while their jobs are still in the history, and
    -- _keys_freed_to records how far that has got. An uncommitted stint.configure_queue locks that row, and must
    -- not make a worker wait.
    IF keys_to > history_to AND EXISTS (SELECT FROM stint.queues AS q WHERE q.name = queue FOR UPDATE SKIP LOCKED) THEN
        FOR expired IN
            SELECT f.id AS job_id, f.idempotency_key AS key, f.finished_at FROM stint.finished_jobs AS f
            WHERE f.queue = queue AND f.finished_at > settings._keys_freed_to AND f.finished_at < keys_to
            ORDER BY f.finished_at FETCH FIRST batch ROWS WITH TIES
        LOOP
            PERFORM stint._free_key(queue, expired.key, expired.job_id, in_history => true)
            WHERE expired.key IS NOT NULL;
            freed_to := expired.finished_at;
            pruned := pruned + 1;
        END LOOP;
        UPDATE stint.queues AS q SET _keys_freed_to = freed_to WHERE freed_to IS NOT NULL AND q.name = queue;
    END IF;
    RETURN pruned;
END
$$;

COMMENT ON FUNCTION stint._prune_queue IS 'stint._prune for one queue.';
