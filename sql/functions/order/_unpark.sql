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
    began timestamptz := clock_timestamp();
    read_before bigint := pg_stat_get_xact_tuples_returned('stint._turns_pkey'::regclass);
    first_id bigint;
    most integer;
BEGIN
    SELECT t.id INTO first_id FROM stint._turns_from_floor(queue, began) AS t LIMIT 1;
    IF NOT FOUND OR NOT stint._lock_lines(queue) THEN
        RETURN NULL;
    END IF;
    -- An old snapshot keeps the turns that were taken. A turn may commit late and below the floor, so that soon lapses.
    IF pg_stat_get_xact_tuples_returned('stint._turns_pkey'::regclass) > read_before + 1500 THEN
        INSERT INTO stint._floors (id, until, queue, line)
        SELECT first_id - 200, coalesce(f.until, began + lasts), queue, stint._digest('')
        FROM least(greatest(20 * (clock_timestamp() - began), '200 ms'), '30 seconds') AS lasts
        LEFT JOIN stint._floor(queue, '') AS f ON f.until BETWEEN began AND began + interval '1 minute';
    END IF;

    -- Many turns may find nothing to unpark.
    WHILE cardinality(unparked) < want AND seen < want + 1000 LOOP
        most := want - cardinality(unparked);
        turns := ARRAY(SELECT t.ctid FROM stint._turns AS t WHERE t.queue = queue AND t.id >= first_id AND NOT t.blocked
                       ORDER BY t.id LIMIT most);
        EXIT WHEN turns = '{}';
        unparked := unparked || stint._take_turns(queue, turns);
        seen := seen + cardinality(turns);
        EXIT WHEN cardinality(turns) < most;
    END LOOP;

    -- A turn is blocked while an open transaction has locked the job to unpark. Any number may stay so for minutes,
    -- so each claim retries only a sample of those, after the others.
    FOR turns IN
        SELECT ARRAY[t.ctid] FROM stint._turns AS t
        WHERE cardinality(unparked) < want AND t.queue = queue AND t.id >= first_id AND t.blocked
        ORDER BY random() LIMIT 100
    LOOP
        unparked := unparked || stint._take_turns(queue, turns);
        EXIT WHEN cardinality(unparked) >= want;
    END LOOP;
    RETURN unparked;
END
$$;

COMMENT ON FUNCTION stint._unpark IS
    'Lets the first job of each line that has moved be claimed, and returns up to want of their ids.';
