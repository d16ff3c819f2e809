-- The result has any of
--   followed_up  its on_dead follow-up has started, and may have undone what led up to the job
--   overtaken    a later job of its ordering key has had its effect, or is at the head of the line
--   superseded   a newer job of its debounce key has had its effect, or is live
--   untracked    it died before those were recorded, and one of them is possible
-- It takes columns and not the row, which would have to be read with its payload.
CREATE OR REPLACE FUNCTION stint._replay_conflicts(
    id bigint, queue text, ordering_key text, debounce_key text, extras jsonb, tracked boolean
) RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    -- Forcing a replay does not make a conflict go away, should the job die again.
    forced jsonb := extras -> 'forced';
    conflicts text[] := '{}';
    follow_up bigint;
    slot text COLLATE "C";
BEGIN
    SELECT f.follow_up_id INTO follow_up FROM stint._follow_ups AS f WHERE f.job_id = id;
    IF forced ? 'followed_up' OR FOUND AND stint._follow_up_started(follow_up) THEN
        conflicts := '{followed_up}';
    END IF;

    IF ordering_key IS NOT NULL THEN
        IF forced ? 'overtaken'
            OR EXISTS (SELECT FROM stint._dead_keys AS k
                       WHERE k.queue = queue AND k.key = 'o' || ordering_key AND k.overtakes AND k.job_id > id)
            OR EXISTS (SELECT FROM stint.jobs AS j
                       WHERE j.queue = queue AND j.ordering_key = ordering_key AND j._head AND j.id > id)
        THEN
            conflicts := conflicts || '{overtaken}';
        END IF;
    END IF;

    IF debounce_key IS NOT NULL THEN
        slot := stint._debounce_slot(debounce_key, extras ->> 'topic');
        IF forced ? 'superseded'
            OR EXISTS (SELECT FROM stint._dead_keys AS k
                       WHERE k.queue = queue AND k.key = 'd' || slot AND k.overtakes AND k.job_id > id)
            OR EXISTS (SELECT FROM stint.jobs AS j WHERE j.queue = queue AND j._open_debounce = slot)
            OR EXISTS (SELECT FROM stint.jobs AS j
                       WHERE j.queue = queue AND j._open_debounce BETWEEN slot || E'\x1fs' AND slot || E'\x1fs:'
                         AND j.id > id)
        THEN
            conflicts := conflicts || '{superseded}';
        END IF;
    END IF;

    IF forced ? 'untracked' OR NOT tracked AND EXISTS (
        SELECT FROM stint.dead_letters AS d LEFT JOIN stint.queues AS q ON q.name = d.queue
        WHERE d.id = id AND (q.on_dead IS NOT NULL AND NOT d._follow_up
                             OR NOT d.holds_line AND d.ordering_key IS NOT NULL OR d.debounce_key IS NOT NULL))
    THEN
        conflicts := conflicts || '{untracked}';
    END IF;
    RETURN conflicts;
END
$$;

COMMENT ON FUNCTION stint._replay_conflicts IS
    'What has happened since a dead letter died that makes its replay need force.';
