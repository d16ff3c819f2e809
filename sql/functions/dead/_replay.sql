-- died_before fixes a scope in time: a job that was replayed since, and died again, is left alone.
-- scope describes the whole operation for the audit log.
CREATE OR REPLACE FUNCTION stint._replay(
    ids bigint[], new_payload jsonb, force boolean, why text, died_before timestamptz, scope jsonb,
    new_outbound_key boolean DEFAULT false
) RETURNS TABLE (id bigint, answer text)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    now timestamptz := clock_timestamp();
    replayed bigint[];
    refused bigint[];
    key_taken bigint[];
    risks jsonb; -- by id, why a dead letter needs force
    taken jsonb;
    entry bigint;
    follow_up record;
    letter stint.dead_letters;
BEGIN
    IF octet_length(new_payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;

    -- The next job of each line must not start between the check below and the commit.
    PERFORM FROM stint.jobs AS j
    WHERE j.id = ANY (ARRAY(SELECT f.id FROM stint.dead_letters AS l,
                                 stint._line_front(l.queue, l.ordering_key, now) AS f
                            WHERE l.id = ANY (ids) AND num_nonnulls(l.ordering_key) = 1))
      AND NOT j._head AND force IS NOT TRUE
    ORDER BY j.id FOR UPDATE;

    WITH letters AS MATERIALIZED (
        SELECT l.id, stint._replay_conflicts(l.id, l.queue, l.ordering_key, l.debounce_key, l._extras, l._tracked)
                     || CASE WHEN stint._needs_force(l.reason) THEN ARRAY['in_doubt'] END AS risks
        FROM stint.dead_letters AS l
        WHERE l.id = ANY (ids) AND coalesce(l.died_at <= died_before, true) AND l.reason <> 'undone'
        ORDER BY l.id FOR UPDATE
    )
    SELECT array_agg(l.id) FILTER (WHERE force IS TRUE OR l.risks = '{}'),
           array_agg(l.id) FILTER (WHERE force IS NOT TRUE AND l.risks <> '{}'),
           coalesce(jsonb_object_agg(l.id, l.risks) FILTER (WHERE l.risks <> '{}'), '{}')
    INTO replayed, refused, risks FROM letters AS l;

    key_taken := stint._retake_unique_keys(replayed);
    IF key_taken <> '{}' THEN
        replayed := ARRAY(SELECT unnest(replayed) EXCEPT SELECT unnest(key_taken) ORDER BY 1);
    END IF;

    PERFORM stint._track_follow_up(d.id, d.queue, d.correlation_id)
    FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) AND NOT d._tracked;
    FOR follow_up IN SELECT f.job_id, f.follow_up_id FROM stint._follow_ups AS f WHERE f.job_id = ANY (replayed) LOOP
        CONTINUE WHEN stint._cancel_follow_up(follow_up.follow_up_id, format('job %s was replayed', follow_up.job_id));
        -- A worker may have claimed it just now.
        IF force IS NOT TRUE THEN
            replayed := array_remove(replayed, follow_up.job_id);
            refused := refused || follow_up.job_id;
            PERFORM stint._release_key(d.id, d.queue, d.options ->> 'unique_key', d._extras ->> 'topic', true)
            FROM stint.dead_letters AS d WHERE d.id = follow_up.job_id AND d.options ? 'unique_key';
        ELSIF (risks -> follow_up.job_id::text ? 'followed_up') IS NOT TRUE THEN
            risks := risks || jsonb_build_object(
                follow_up.job_id, coalesce(risks -> follow_up.job_id::text, '[]') || '"followed_up"');
        END IF;
    END LOOP;

    PERFORM stint._forget_dead(replayed);
    DELETE FROM stint._cancellations AS c WHERE c.job_id = ANY (replayed);
    -- These jobs draw no new id, so stint._check_depth's last count must be raised by hand.
    WITH returning_to AS MATERIALIZED (SELECT d.queue FROM stint.dead_letters AS d WHERE d.id = ANY (replayed))
    INSERT INTO stint._depths (queue, as_of_id, depth)
    SELECT b.queue, b.newest_id, b.depth + abs(b.newest_id - b.as_of_id)
    FROM (SELECT r.queue, nextval('stint._job_ids') AS newest_id, c.depth + r.jobs AS depth, c.as_of_id
          FROM (SELECT d.queue, count(*) AS jobs FROM returning_to AS d GROUP BY 1) AS r,
          LATERAL (SELECT * FROM stint._depths AS l WHERE l.queue = r.queue
                   ORDER BY l.as_of_id DESC LIMIT 1) AS c) AS b;

    FOR letter IN DELETE FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) RETURNING d.* LOOP
        taken := risks -> letter.id::text;
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        VALUES ('replay', letter.queue, letter.id, why,
                jsonb_strip_nulls(jsonb_build_object(
                    'reason', letter.reason, 'scope', scope, 'force', nullif(taken IS NOT NULL, false),
                    'conflicts', nullif(taken - 'in_doubt', '[]'), 'new_outbound_key', nullif(new_outbound_key, false)))
                || CASE WHEN new_payload IS NULL THEN '{}' ELSE jsonb_build_object('old_payload', letter.payload) END)
        RETURNING audit_log.id INTO entry;
        IF new_payload IS NOT NULL AND letter._follow_up AND letter.payload ->> 'job_id' ~ '^[0-9]{1,18}$' THEN
            INSERT INTO stint._quoted_errors VALUES ((letter.payload ->> 'job_id')::bigint, entry);
        END IF;
        PERFORM stint._revive(letter, now, new_payload, taken, new_outbound_key, wakes => letter.id = replayed[1]);
    END LOOP;

    RETURN QUERY
    SELECT i.id, CASE WHEN i.id IN (SELECT unnest(replayed)) THEN 'replayed'
                      WHEN i.id IN (SELECT unnest(key_taken)) THEN 'key_taken'
                      WHEN i.id IN (SELECT unnest(refused)) THEN 'needs_force' ELSE stint._not_dead(i.id) END
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._replay IS
    'stint.replay for many dead letters, answering for each in order. Access: operator.';
