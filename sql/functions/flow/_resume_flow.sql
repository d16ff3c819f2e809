-- If this has settled a wait, the caller commits before the leg begins. So what a wait has returned once it returns
-- always, even if the leg fails. The arrays have an element for each step, in order of seq.
CREATE OR REPLACE FUNCTION stint._resume_flow(
    flow_id bigint, token bigint,
    OUT awaited integer, OUT settled boolean,
    OUT names text[], OUT kinds text[], OUT states text[], OUT results text[], OUT outcomes text[]
)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
BEGIN
    SELECT coalesce((j._extras -> 'awaits')::integer, 0), EXISTS (
        SELECT FROM stint._steps AS l
        WHERE l.job_id = flow_id AND l.seq = (j._extras -> 'awaits')::integer AND l.state = 'waiting')
    INTO awaited, settled FROM stint.jobs AS j WHERE j.id = flow_id AND j._lease_token = token;
    IF settled THEN
        PERFORM FROM stint.jobs AS j WHERE j.id = flow_id AND j._lease_token = token FOR UPDATE;
    END IF;
    IF NOT FOUND THEN
        PERFORM stint._lease_lost(flow_id);
    END IF;

    IF settled THEN
        -- It need not wait for the disk, since the leg's own commit does.
        PERFORM stint._lease_durability(false),
                CASE WHEN s.kind IN ('call', 'start', 'call_many') THEN stint._take_answer(flow_id, awaited)
                     ELSE stint._settle_wait(s) END
        FROM stint._steps AS s WHERE s.job_id = flow_id AND s.seq = awaited AND s.state = 'waiting';
    END IF;

    SELECT array_agg(l.name), array_agg(l.kind), array_agg(l.state), array_agg(coalesce(l.result::text, '')),
           array_agg(coalesce(l.outcome::text, ''))
    INTO names, kinds, states, results, outcomes
    FROM (SELECT * FROM stint._steps AS r WHERE r.job_id = flow_id ORDER BY r.seq) AS l;

END
$$;

COMMENT ON FUNCTION stint._resume_flow IS
    'Settles the step that a claimed flow waited for, and returns its steps. Access: worker.';
