CREATE OR REPLACE FUNCTION stint._resolve(
    ids bigint[], new_result jsonb, why text, died_before timestamptz, scope jsonb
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
    job_id bigint;
    d stint.dead_letters;
    resolved bigint[] := '{}';
BEGIN
    IF octet_length(new_result::text) > 1048576 THEN
        PERFORM stint._refuse('result_size');
    END IF;
    -- In id order, as stint._replay locks them, so that two operators cannot deadlock.
    PERFORM FROM stint.dead_letters AS l WHERE l.id = ANY (ids) ORDER BY l.id FOR UPDATE;
    FOREACH job_id IN ARRAY ids LOOP
        id := job_id;
        DELETE FROM stint.dead_letters AS l
        WHERE l.id = job_id AND coalesce(l.died_at <= died_before, true) AND l.reason <> 'undone' RETURNING * INTO d;
        IF FOUND THEN
            -- The one attempt that was in doubt is now known to be the job's effect.
            d.possible_duplicate := d.possible_duplicate AND NOT stint._sent_once(d);
            PERFORM stint._succeed_dead(d, coalesce(new_result, d.result));
            INSERT INTO stint.audit_log (action, queue, job_id, note, details)
            VALUES ('resolve', d.queue, d.id, why,
                    jsonb_strip_nulls(jsonb_build_object('reason', d.reason, 'scope', scope)));
            answer := 'resolved';
            resolved := resolved || d.id;
        ELSE
            answer := stint._not_dead(job_id);
        END IF;
        RETURN NEXT;
    END LOOP;
    PERFORM stint._forget_dead(resolved);
END
$$;

COMMENT ON FUNCTION stint._resolve IS
    'stint.resolve for many dead letters, within a scope as for stint._replay. Access: operator.';
