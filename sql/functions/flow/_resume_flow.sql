-- This commits before the leg begins. So what a wait has returned once it returns always, even if the leg fails.
-- The arrays have an element for each step, in order of seq.
CREATE OR REPLACE FUNCTION stint._resume_flow(
    flow_id bigint, token bigint,
    OUT awaited integer, OUT names text[], OUT kinds text[], OUT states text[], OUT results text[], OUT outcomes text[]
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    s stint._steps;
BEGIN
    SELECT coalesce((j._extras -> 'awaits')::integer, 0) INTO awaited FROM stint.jobs AS j
    WHERE j.id = flow_id AND j._lease_token = token FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM stint._lease_lost(flow_id);
    END IF;

    SELECT * INTO s FROM stint._steps AS l WHERE l.job_id = flow_id AND l.seq = awaited AND l.state = 'waiting';
    IF s.kind IN ('call', 'start', 'call_many') THEN
        PERFORM stint._take_answer(flow_id, awaited);
    ELSIF FOUND THEN
        PERFORM stint._settle_wait(s);
    END IF;
    -- Other started children that have succeeded need no leg of their own, unless their results are large.
    IF s.kind IN ('start', 'first') THEN
        UPDATE stint._steps AS l SET state = 'done', result = c.result, finished_at = c.answered_at
        FROM stint._children AS c
        WHERE l.job_id = flow_id AND l.kind = 'start' AND l.state = 'waiting' AND c.child_id = l.child_id
          AND c.state = 'succeeded' AND coalesce(octet_length(c.result::text), 0) <= 1024;
    END IF;

    SELECT array_agg(l.name), array_agg(l.kind), array_agg(l.state), array_agg(coalesce(l.result::text, '')),
           array_agg(coalesce(l.outcome::text, ''))
    INTO names, kinds, states, results, outcomes
    FROM (SELECT * FROM stint._steps AS r WHERE r.job_id = flow_id ORDER BY r.seq) AS l;
    -- The leg's own commit waits for the disk, and so for this one.
    PERFORM stint._lease_durability(false);
END
$$;

COMMENT ON FUNCTION stint._resume_flow IS
    'Settles the step that a claimed flow waited for, and returns its steps. Access: worker.';
