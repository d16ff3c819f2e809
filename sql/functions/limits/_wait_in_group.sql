-- Shares a limit group's places among its queues. The queue whose job has just ended is always the first to ask for
-- that place again, and would keep it for as long as it had jobs. So a queue that is refused joins a waiting list,
-- and one place is reserved for each queue on it. Its worker may have gone, so a reservation soon lapses.
-- The list is bounded, since each claim rewrites it. joined is false if it is full, and null if there was no need.
CREATE OR REPLACE FUNCTION stint._wait_in_group(
    state stint._limits, queue text, places integer, now timestamptz, announce boolean,
    OUT jobs integer, OUT joined boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    line text[] := state.waiting;
    kept_since timestamptz := state.offered_at;
    ahead integer;
BEGIN
    -- The clock has been set back since.
    IF kept_since > now THEN
        kept_since := now;
    END IF;
    -- Another worker may have taken its last job.
    WHILE line[1] <> queue AND (SELECT true FROM stint.jobs AS j
                                WHERE j.queue = line[1] AND NOT j._parked AND j._lease_token IS NULL LIMIT 1) IS NULL
          AND (SELECT true FROM stint._turns AS t WHERE t.queue = line[1] LIMIT 1) IS NULL LOOP
        line := line[2:];
        kept_since := NULL;
    END LOOP;
    IF kept_since < now - interval '250 milliseconds' AND line[1] <> queue THEN
        line := line[2:];
        kept_since := NULL;
    END IF;
    ahead := coalesce(array_position(line, queue) - 1, cardinality(line));

    IF places > ahead THEN
        line := array_remove(line, queue);
    ELSIF queue <> ALL (line) THEN
        joined := cardinality(line) < 128;
        line := CASE WHEN joined THEN line || queue ELSE line END;
    END IF;
    IF ahead = 0 OR places <= 0 THEN
        kept_since := NULL;
    ELSIF kept_since IS NULL THEN
        kept_since := now;
        IF announce THEN
            PERFORM pg_notify('stint', line[1]);
        END IF;
    END IF;

    UPDATE stint._limits AS l SET waiting = line, offered_at = kept_since
    WHERE l.name = state.name AND (l.waiting, l.offered_at) IS DISTINCT FROM (line, kept_since);
    jobs := greatest(places - ahead, 0);
END
$$;

COMMENT ON FUNCTION stint._wait_in_group IS
    'How many of a limit group''s free places one of its queues may take, and whether it has joined the list. '
    'The caller has locked the group''s state.';
