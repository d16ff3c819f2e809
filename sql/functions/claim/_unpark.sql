-- Whatever takes a job out of a line inserts a row in stint._turns, in the same transaction, which asks the next
-- claim to unpark that line's first job. So a line with parked jobs is never stranded: it has an unparked first
-- job, a row in stint._turns, or a dead letter that holds it.
CREATE OR REPLACE FUNCTION stint._unpark(queue text, want integer) RETURNS bigint[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    unparked bigint[] := '{}';
    turns tid[];
    seen integer := 0;
BEGIN
    PERFORM FROM stint._turns AS t WHERE t.queue = queue ORDER BY t.id LIMIT 1;
    IF NOT FOUND OR NOT stint._lock_lines(queue) THEN
        RETURN NULL;
    END IF;

    -- Many turns may find nothing to unpark.
    WHILE cardinality(unparked) < want AND seen < want + 1000 LOOP
        turns := ARRAY(SELECT t.ctid FROM stint._turns AS t WHERE t.queue = queue AND NOT t.blocked
                       ORDER BY t.id LIMIT want - cardinality(unparked));
        EXIT WHEN turns = '{}';
        unparked := unparked || stint._take_turns(queue, turns);
        seen := seen + cardinality(turns);
    END LOOP;

    -- A turn is blocked while an open transaction has locked the job to unpark. Any number may stay so for minutes,
    -- so each claim retries only a sample of those, after the others.
    FOR turns IN
        SELECT ARRAY[t.ctid] FROM stint._turns AS t
        WHERE cardinality(unparked) < want AND t.queue = queue AND t.blocked ORDER BY random() LIMIT 100
    LOOP
        unparked := unparked || stint._take_turns(queue, turns);
        EXIT WHEN cardinality(unparked) >= want;
    END LOOP;
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._unpark IS
    'Lets the first job of each line that has moved be claimed, and returns up to want of their ids.';
