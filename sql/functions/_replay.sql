-- died_before fixes a scope in time: a job that was replayed since, and died again, is left alone.
-- scope describes the whole operation for the audit log.
CREATE OR REPLACE FUNCTION stint._replay(
    ids bigint[], new_payload jsonb, force boolean, why text, died_before timestamptz, scope jsonb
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
BEGIN
    IF octet_length(new_payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;

    SELECT array_agg(d.id) FILTER (WHERE d.allowed), array_agg(d.id) FILTER (WHERE NOT d.allowed) INTO replayed, refused
    FROM (SELECT l.id, force IS TRUE OR NOT stint._needs_force(l.reason) AS allowed FROM stint.dead_letters AS l
          WHERE l.id = ANY (ids) AND coalesce(l.died_at <= died_before, true) ORDER BY l.id FOR UPDATE) AS d;
    DELETE FROM stint._cancellations AS c WHERE c.job_id = ANY (replayed);
    -- These jobs draw no new id, so stint._check_depth's last count must be raised by hand.
    WITH returning_to AS MATERIALIZED (SELECT d.queue FROM stint.dead_letters AS d WHERE d.id = ANY (replayed))
    INSERT INTO stint._depths (queue, as_of_id, depth)
    SELECT b.queue, b.newest_id, b.depth + abs(b.newest_id - b.as_of_id)
    FROM (SELECT r.queue, nextval('stint._job_ids') AS newest_id, c.depth + r.jobs AS depth, c.as_of_id
          FROM (SELECT d.queue, count(*) AS jobs FROM returning_to AS d GROUP BY 1) AS r,
          LATERAL (SELECT * FROM stint._depths AS l WHERE l.queue = r.queue ORDER BY l.as_of_id DESC LIMIT 1) AS c) AS b;

    WITH gone AS (
        DELETE FROM stint.dead_letters AS d WHERE d.id = ANY (replayed) RETURNING d.*
    ), audited AS (
        INSERT INTO stint.audit_log (action, queue, job_id, note, details)
        SELECT 'replay', d.queue, d.id, why,
               jsonb_strip_nulls(jsonb_build_object('reason', d.reason, 'scope', scope, 'force', nullif(stint._needs_force(d.reason), false)))
               || CASE WHEN new_payload IS NULL THEN '{}' ELSE jsonb_build_object('old_payload', d.payload) END
        FROM gone AS d
    )
    INSERT INTO stint.jobs (
           id, run_at, created_at, _bytes, priority, _lane, possible_duplicate, _head, _wakes, _follow_up, queue, payload,
           producer, max_attempts, idempotency_key, correlation_id, metadata, ordering_key, tenant, debounce_key, errors, checkpoint,
           _extras, _guarantee, _open_debounce)
    SELECT d.id, now, d.created_at, octet_length(coalesce(new_payload, d.payload)::text), d.priority, stint._lane(d.priority, d.tenant),
           -- A handler that gave up for good may have got part of the way.
           d.possible_duplicate OR d._guarantee = 'l' AND d.reason = 'permanent',
           d.holds_line, d.id = replayed[1], d._follow_up, d.queue, coalesce(new_payload, d.payload),
           d.producer, d.max_attempts, d.idempotency_key, nullif(d.correlation_id, d.id::text), d.metadata, d.ordering_key,
           d.tenant, d.debounce_key, d.errors, CASE WHEN new_payload IS NULL THEN d.checkpoint END,
           d._extras, d._guarantee, stint._debounce_slot(d.debounce_key, d._extras ->> 'topic', d.id)
    FROM gone AS d;

    RETURN QUERY
    SELECT i.id, CASE WHEN i.id IN (SELECT unnest(replayed)) THEN 'replayed'
                      WHEN i.id IN (SELECT unnest(refused)) THEN 'needs_force' ELSE 'not_found' END
    FROM unnest(ids) AS i (id);
END
$$;

COMMENT ON FUNCTION stint._replay IS 'stint.replay for many dead letters, answering for each in order. Access: operator.';
