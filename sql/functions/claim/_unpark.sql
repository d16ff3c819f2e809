-- Whatever takes a job out of a line inserts a row in stint._turns, in the same transaction, which asks the next
-- claim to unpark that line's first job. So a line with parked jobs is never stranded: it has an unparked first
-- job, a row in stint._turns, or a dead letter that holds it.
CREATE OR REPLACE FUNCTION stint._unpark(queue text, want integer) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    unparked bigint[] := '{}';
    turn record;
    first bigint;
BEGIN
    PERFORM FROM stint._turns AS t WHERE t.queue = queue ORDER BY t.id LIMIT 1;
    IF NOT FOUND OR NOT stint._lock_lines(queue) THEN
        RETURN NULL;
    END IF;

    -- A turn is blocked while an open transaction has locked the job to unpark. Any number may stay so for minutes,
    -- so each claim retries only a sample of those, after the others.
    FOR turn IN
        (SELECT t.ctid, t.ordering_key FROM stint._turns AS t WHERE t.queue = queue AND NOT t.blocked
         ORDER BY t.id LIMIT want + 1000)
        UNION ALL
        (SELECT t.ctid, t.ordering_key FROM stint._turns AS t WHERE t.queue = queue AND t.blocked
         ORDER BY random() LIMIT 100)
    LOOP
        EXIT WHEN cardinality(unparked) >= want;
        -- A turn with an empty key stands for every line that a dead letter holds.
        IF turn.ordering_key = '' THEN
            IF NOT stint._release_lines(queue) THEN
                UPDATE stint._turns AS t SET blocked = true WHERE t.ctid = turn.ctid AND NOT t.blocked;
                CONTINUE;
            END IF;
        END IF;
        first := stint._first_in_line(queue, turn.ordering_key, clock_timestamp());
        IF (SELECT j._parked FROM stint.jobs AS j WHERE j.id = first) THEN
            UPDATE stint.jobs AS j SET _parked = false
            WHERE j.id = (SELECT l.id FROM stint.jobs AS l WHERE l.id = first FOR UPDATE SKIP LOCKED);
            -- An open transaction is cancelling or debouncing it. The turn waits for that.
            IF NOT FOUND THEN
                UPDATE stint._turns AS t SET blocked = true WHERE t.ctid = turn.ctid AND NOT t.blocked;
                CONTINUE;
            END IF;
            unparked := unparked || first;
        END IF;
        DELETE FROM stint._turns AS t WHERE t.ctid = turn.ctid;
    END LOOP;
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._unpark IS
    'Lets the first job of each line that has moved be claimed, and returns up to want of their ids.';
