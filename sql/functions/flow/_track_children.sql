-- A dead letter is an answer if trying again cannot help, or if the flow asked for any ending. Other ones hold it.
CREATE OR REPLACE FUNCTION stint._track_children(ids bigint[], dead boolean) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    flows bigint[];
    now timestamptz := clock_timestamp();
BEGIN
    WITH ended AS (
        SELECT f.id, f.queue, f.state, NULL AS reason, f.errors, f.attempts, f.possible_duplicate, f.result
        FROM stint.finished_jobs AS f WHERE NOT dead AND f.id = ANY (ids)
        UNION ALL
        SELECT d.id, d.queue, 'dead', d.reason, d.errors, d.attempts, d.possible_duplicate, NULL
        FROM stint.dead_letters AS d WHERE dead AND d.id = ANY (ids)
    ), tracked AS (
        UPDATE stint._children AS c
        SET state = e.state, reason = e.reason,
            effect = CASE WHEN e.state = 'succeeded' OR e.reason = 'unrecorded' THEN true
                          -- Whoever discards a job whose outcome is unknown says that it had no effect.
                          WHEN c.state = 'dead' THEN c.effect
                          ELSE e.possible_duplicate AND e.reason IS DISTINCT FROM 'outcome_unknown' END,
            answered_at = CASE WHEN c.frozen THEN c.answered_at
                               WHEN NOT dead OR c.regardless OR e.reason IN ('permanent', 'undone') THEN now END,
            result = CASE WHEN NOT c.frozen AND e.state = 'succeeded' THEN e.result END,
            failure = CASE WHEN c.frozen THEN c.failure WHEN e.state <> 'succeeded' THEN jsonb_build_object(
                'id', e.id, 'queue', e.queue, 'state', e.state, 'reason', e.reason,
                'error', e.errors -> -1 -> 'error', 'attempts', e.attempts) END
        FROM ended AS e WHERE c.child_id = e.id
        RETURNING c.flow_id, c.step, c.child_id, c.result, c.state = 'succeeded' AND NOT c.frozen AS succeeded
    ), steps AS (
        -- Nothing can change a lone child's success, so it need not wait for stint._take_answer.
        UPDATE stint._steps AS s SET state = 'done', result = t.result, finished_at = now
        FROM tracked AS t
        WHERE t.succeeded AND s.job_id = t.flow_id AND s.seq = t.step AND s.child_id = t.child_id
          AND s.kind <> 'call_many' AND s.state IN ('waiting', 'done') -- stint.acknowledge may be called twice.
    )
    SELECT array_agg(DISTINCT t.flow_id) INTO flows FROM tracked AS t;

    -- A flow that is not released here may yet be ready, by what another transaction has not committed.
    flows := ARRAY(SELECT unnest(flows) EXCEPT SELECT unnest(stint._release_flows(flows)));
    IF flows <> '{}' THEN
        INSERT INTO stint._wait_notes (kind, job_id, queue)
        SELECT 'flow', f.id, CASE WHEN f.id = flows[1] THEN '' END FROM unnest(flows) AS f (id);
    END IF;
END
$$;

COMMENT ON FUNCTION stint._track_children IS
    'Gives their flows the answers of children that have just finished or died.';
