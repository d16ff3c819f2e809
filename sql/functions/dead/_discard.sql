CREATE OR REPLACE FUNCTION stint._discard(ids bigint[], force boolean, why text, died_before timestamptz, scope jsonb)
RETURNS TABLE (id bigint, answer text)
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
    job_id bigint;
    d stint.dead_letters;
    discarded bigint[] := '{}';
BEGIN
    -- In id order, as stint._replay locks them, so that two operators cannot deadlock.
    PERFORM FROM stint.dead_letters AS l WHERE l.id = ANY (ids) ORDER BY l.id FOR UPDATE;
    FOREACH job_id IN ARRAY ids LOOP
        id := job_id;
        SELECT * INTO d FROM stint.dead_letters AS l
        WHERE l.id = job_id AND coalesce(l.died_at <= died_before, true) FOR UPDATE;
        IF NOT FOUND THEN
            answer := stint._not_dead(job_id);
        ELSIF stint._needs_force(d.reason) AND force IS NOT TRUE THEN
            answer := 'needs_force';
        ELSE
            DELETE FROM stint.dead_letters AS l WHERE l.id = d.id;
            -- stint._on_end keeps the idempotency key of a possible duplicate taken.
            d.possible_duplicate := stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason);
            PERFORM stint._finish(stint._job_of(d), 'discarded', d.worker, d.result);
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('discard', d.queue, d.id, why, jsonb_strip_nulls(jsonb_build_object(
                'reason', d.reason, 'scope', scope, 'force', nullif(stint._needs_force(d.reason), false))));
            answer := 'discarded';
            discarded := discarded || d.id;
        END IF;
        RETURN NEXT;
    END LOOP;
    PERFORM stint._forget_dead(discarded);
END
$$;

COMMENT ON FUNCTION stint._discard IS
    'stint.discard for many dead letters, with the arguments of stint._replay. Access: operator.';
