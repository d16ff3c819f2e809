CREATE OR REPLACE FUNCTION stint._move_jobs(source text, target text, ids bigint[], why text) RETURNS void
LANGUAGE plpgsql
-- Only hash and merge joins stay linear when the statistics are wrong.
SET enable_nestloop = off
AS $$
BEGIN
    -- The target's claims park them again as needed, and give each line's turn by id, unless a flow has begun.
    -- Where both queues have a debounced job of one key, both run, since either may hold the newer payload.
    WITH moved AS (
        UPDATE stint.jobs AS j
        SET queue = target, _parked = false, _head = j._head AND (j._extras ? 'flow') IS TRUE,
            _open_debounce = CASE WHEN rival.id IS NULL THEN j._open_debounce
                                  ELSE stint._debounce_slot(j.debounce_key, j._extras ->> 'topic', j.id) END,
            _extras = coalesce(j._extras, '{}') || jsonb_build_object('outbound_key', stint._outbound_key(j))
        FROM unnest(ids) AS i (id)
        JOIN stint.jobs AS own ON own.id = i.id
        LEFT JOIN stint.jobs AS rival ON rival.queue = target AND rival._open_debounce = own._open_debounce
        WHERE j.id = i.id
        RETURNING j.id, j.ordering_key
    ), waiters AS (
        UPDATE stint._waiting_jobs AS w
        SET queue = target, _extras = w._extras || jsonb_build_object(
                'outbound_key', stint._outbound_key(ROW(w.*)::stint.jobs))
        FROM unnest(ids) AS i (id) WHERE w.id = i.id
        RETURNING w.id, w.ordering_key, w._head
    ), freed_lines AS (
        -- A waiting flow takes its turn along.
        INSERT INTO stint._turns (queue, ordering_key) SELECT source, w.ordering_key FROM waiters AS w WHERE w._head
    ), turns AS (
        DELETE FROM stint._turns AS t
        WHERE t.queue = source AND t.ordering_key IN (SELECT m.ordering_key FROM moved AS m)
    )
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'move', target, m.id, why, jsonb_build_object('from', source)
    FROM (SELECT l.id FROM moved AS l UNION ALL SELECT w.id FROM waiters AS w) AS m;

    PERFORM stint._join_lines(array_agg(j.queue), array_agg(j.ordering_key), array_agg(j.id))
    FROM stint.jobs AS j JOIN unnest(ids) AS i (id) USING (id) WHERE j.ordering_key IS NOT NULL;

    -- A key stays taken in the source too, where its producer may yet repeat it. A job that moves
    -- back finds its own key in the target.
    DELETE FROM stint._keys AS k USING unnest(ids) AS i (id) WHERE k.queue = target AND k.job_id = i.id;
    INSERT INTO stint._keys (job_id, queue, key, any_topic, moved_from)
    SELECT k.job_id, target, k.key, k.any_topic, k.moved_from || k.queue
    FROM stint._keys AS k JOIN unnest(ids) AS i (id) ON k.job_id = i.id WHERE k.queue = source ORDER BY k.key;

    DELETE FROM stint._topic_keys AS k USING unnest(ids) AS i (id) WHERE k.queue = target AND k.job_id = i.id;
    INSERT INTO stint._topic_keys (job_id, queue, key, topic, moved_from)
    SELECT k.job_id, target, k.key, k.topic, k.moved_from || k.queue
    FROM stint._topic_keys AS k JOIN unnest(ids) AS i (id) ON k.job_id = i.id WHERE k.queue = source ORDER BY k.key;

    -- A unique key goes with its job, and is then free in the source.
    UPDATE stint._unique_keys AS k SET queue = target
    FROM unnest(ids) AS i (id) WHERE k.queue = source AND k.job_id = i.id;

    -- These jobs drew no new ids, so the target's last count no longer bounds its depth.
    DELETE FROM stint._depths AS d WHERE d.queue = target;
END
$$;

COMMENT ON FUNCTION stint._move_jobs IS
    'Moves jobs that the caller has locked to another queue, with their keys and outbound keys.';
