-- How a flow runs:
--   1. A worker claims it like any job. If it has steps on record, stint._resume_flow settles the one that it waited
--      for, and returns them all.
--   2. Its function runs from the top. A leg's transaction ends with this function, or with stint._end_flow.
--   3. A flow that waits is a row of stint._waiting_jobs. An alarm releases it at its deadline, and stint._check_flow
--      does so when a child has answered or a signal has come. One that is released too soon only waits again.
--   4. If it ends without succeeding, stint._begin_undo keeps it there until stint._advance_undo has finished.
--
-- Its _extras has
--   flow     true from its first commit, and false once it has been undone
--   awaits   the seq of the step that it waits for
--   undoing  how it ends after its undo: {state} or {reason}, with worker and below, the last step that was looked at
--
-- With no awaits, the flow keeps its lease. again says that the same wait has just failed to be settled.
CREATE OR REPLACE FUNCTION stint._save_flow(flow_id bigint, token bigint, steps jsonb, awaits integer, again boolean)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    j stint.jobs;
    all_live boolean;
BEGIN
    IF awaits IS NULL THEN
        UPDATE stint.jobs AS l
        SET attempts = 0, crashes = 0, _extras = coalesce(l._extras, '{}') - 'awaits' || '{"flow": true}'
        WHERE l.id = flow_id AND l._lease_token = token RETURNING l.* INTO j;
    ELSE
        DELETE FROM stint.jobs AS l WHERE l.id = flow_id AND l._lease_token = token RETURNING l.* INTO j;
    END IF;
    IF NOT FOUND THEN
        PERFORM stint._lease_lost(flow_id);
    END IF;
    -- A newer payload must not replace a flow that has begun.
    IF j.debounce_key IS NOT NULL THEN
        PERFORM stint._release_key(j.id, j.queue, j.debounce_key, j._extras ->> 'topic', is_unique => false);
        UPDATE stint.jobs AS l SET debounce_key = NULL, _open_debounce = NULL WHERE l.id = flow_id;
        j.debounce_key := NULL;
        j._open_debounce := NULL;
    END IF;

    IF awaits IS NULL THEN
        PERFORM stint._record_steps(flow_id, steps);
    ELSE
        j.attempts := 0;
        j.crashes := 0;
        j._extras := coalesce(j._extras, '{}') || jsonb_build_object('flow', true, 'awaits', awaits);
        PERFORM stint._suspend(j);
        all_live := stint._record_steps(flow_id, steps);
        -- Children that this leg has started cannot end before it commits.
        IF NOT (all_live AND steps @> format('[{"seq": %1$s, "awaits": [%1$s]}]', awaits)::jsonb) THEN
            PERFORM stint._arm_wait(flow_id, awaits, again);
        END IF;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._save_flow IS
    'Records a leg''s steps in its transaction, and has the flow wait. Raises if its lease was lost. Access: worker.';
