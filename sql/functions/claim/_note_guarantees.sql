-- An uncommitted stint.configure_queue has locked its queue's row, or is inserting it, and must not make a worker
-- wait. Such a queue is skipped, and stint._prune tries it again later.
CREATE OR REPLACE FUNCTION stint._note_guarantees(handlers jsonb) RETURNS void
LANGUAGE plpgsql
SET lock_timeout = 0
AS $$
DECLARE
    handler record;
BEGIN
    FOR handler IN
        SELECT h.key AS queue, h.value ->> 'guarantee' AS guarantee FROM jsonb_each(handlers) AS h
        WHERE (SELECT q.guarantee FROM stint.queues AS q WHERE q.name = h.key) IS DISTINCT FROM h.value ->> 'guarantee'
    LOOP
        BEGIN
            SET LOCAL lock_timeout = '5ms';
            INSERT INTO stint.queues (name, guarantee) VALUES (handler.queue, handler.guarantee)
            ON CONFLICT (name) DO UPDATE SET guarantee = excluded.guarantee;
        EXCEPTION WHEN lock_not_available THEN
            NULL;
        END;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._note_guarantees IS
    'Gives the queue of each handler a row of stint.queues with its guarantee.';
