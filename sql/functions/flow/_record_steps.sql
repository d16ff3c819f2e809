-- Each step has the columns of stint._steps that it needs, and
--   began_us, ended_us  how long ago those were
--   timeout_us          the time until its deadline
--   child_ids           the jobs that it has enqueued in this transaction, with regardless
CREATE OR REPLACE FUNCTION stint._record_steps(flow_id bigint, steps jsonb) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    now timestamptz := clock_timestamp();
    tick constant interval := '1 microsecond';
BEGIN
    INSERT INTO stint._steps AS l (
        job_id, seq, name, kind, state, result, started_at, finished_at, deadline, signals, awaits, child_id, children,
        undo_queue, undo_payload)
    SELECT flow_id, s.seq, s.name, s.kind, s.state, s.result, coalesce(now - s.began_us * tick, now),
           now - s.ended_us * tick, now + s.timeout_us * tick, s.signals, s.awaits, s.child_ids[1],
           cardinality(s.child_ids), s.undo_queue, s.undo_payload::jsonb
    FROM jsonb_to_recordset(steps) AS s (
        seq integer, name text, kind text, state text, result jsonb, began_us bigint, ended_us bigint,
        timeout_us bigint, signals text[], awaits integer[], child_ids bigint[], undo_queue text, undo_payload text)
    -- An outside call is recorded as begun first.
    ON CONFLICT (job_id, seq) DO UPDATE
    SET state = excluded.state, result = excluded.result, finished_at = excluded.finished_at;

    RETURN CASE WHEN steps @? '$[*].child_ids' THEN stint._adopt(flow_id, steps) ELSE true END;
END
$$;

COMMENT ON FUNCTION stint._record_steps IS 'Stores the steps of one leg. False if a child may have ended already.';
