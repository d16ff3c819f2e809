-- A job can die while the transaction that turns hold_on_dead off is open, and then neither sees the other. So each
-- inserts a row with an empty key in stint._turns, and a claim calls this for every such row. The call for
-- whichever committed last sees both the dead letter and the new setting.
CREATE OR REPLACE FUNCTION stint._release_lines(of_queue text) RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF (SELECT q.hold_on_dead FROM stint.queues AS q WHERE q.name = of_queue) THEN
        RETURN true;
    END IF;
    WITH released AS (
        UPDATE stint.dead_letters AS d SET holds_line = false
        WHERE d.id = ANY (ARRAY(
            SELECT l.id FROM stint.dead_letters AS l WHERE l.queue = of_queue AND l.holds_line FOR UPDATE SKIP LOCKED))
        RETURNING d.ordering_key
    )
    INSERT INTO stint._turns (queue, ordering_key) SELECT of_queue, r.ordering_key FROM released AS r;
    IF FOUND AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', of_queue);
    END IF;
    RETURN NOT EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.queue = of_queue AND d.holds_line);
END
$$;

COMMENT ON FUNCTION stint._release_lines IS
    'Lets the lines go on that dead letters hold in a queue without hold_on_dead. '
    'Returns false if some are locked, and it must be called again.';
