CREATE OR REPLACE FUNCTION stint.move_queue(
    source text, target text, force boolean DEFAULT false, note text DEFAULT NULL
) RETURNS TABLE (moved bigint, running bigint, key_taken bigint, possible_duplicate bigint, in_line bigint)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
DECLARE
    -- The arguments may have a column's collation, which would clash with the tables' own.
    old_queue text COLLATE "C" := source;
    new_queue text COLLATE "C" := target;
    locked bigint[];
    ids bigint[];
BEGIN
    IF (octet_length(source) BETWEEN 1 AND 128 AND octet_length(target) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('queue');
    ELSIF old_queue = new_queue THEN
        RAISE EXCEPTION 'a queue cannot be moved to itself' USING ERRCODE = 'ST400', HINT = 'Name two queues.';
    ELSIF current_setting('transaction_isolation') <> 'read committed' THEN
        RAISE EXCEPTION 'a move must see the jobs that workers have just claimed' USING ERRCODE = 'ST400',
            HINT = 'Call it after BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;

    -- The locks of stint._lock_lines: no claim gives a job of either queue a turn until this commits.
    PERFORM pg_advisory_xact_lock(1937008946, least(hashtext(old_queue), hashtext(new_queue)));
    PERFORM pg_advisory_xact_lock(1937008946, greatest(hashtext(old_queue), hashtext(new_queue)));
    locked := ARRAY(SELECT w.id FROM stint._waiting_jobs AS w WHERE w.queue = old_queue FOR UPDATE SKIP LOCKED);
    locked := locked || ARRAY(
        SELECT j.id FROM stint.jobs AS j WHERE j.queue = old_queue AND j._lease_token IS NULL FOR UPDATE SKIP LOCKED);

    FOR try IN 1 .. 10 LOOP
        SELECT array_agg(m.id) FILTER (WHERE m.obstacle IS NULL), count(*) FILTER (WHERE m.obstacle IS NULL),
               count(*) FILTER (WHERE m.obstacle = 'running'), count(*) FILTER (WHERE m.obstacle = 'key_taken'),
               count(*) FILTER (WHERE m.obstacle = 'possible_duplicate'), count(*) FILTER (WHERE m.obstacle = 'in_line')
        INTO ids, moved, running, key_taken, possible_duplicate, in_line
        FROM stint._move_obstacles(old_queue, new_queue, force, locked) AS m;
        BEGIN
            PERFORM stint._move_jobs(old_queue, new_queue, ids, note COLLATE "default");
            EXIT;
        EXCEPTION WHEN unique_violation THEN
            -- A producer has just given one of the keys to a job of the target.
            IF try = 10 THEN
                RAISE;
            END IF;
        END;
    END LOOP;

    IF moved > 0 AND current_setting('stint.notify', true) IS DISTINCT FROM 'off' THEN
        PERFORM pg_notify('stint', target);
    END IF;
    RETURN NEXT;
END
$$;

COMMENT ON FUNCTION stint.move_queue IS
    'Moves a queue''s jobs that are not running, with their keys, to another. '
    'Returns how many moved, and how many stayed for each reason; force moves possible duplicates too. '
    'Access: operator.';
