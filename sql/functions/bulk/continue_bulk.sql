-- Each step commits with the run's position. So a run that is interrupted, or that two callers drive at once, acts on
-- each job once.
CREATE OR REPLACE FUNCTION stint.continue_bulk(id bigint, most integer DEFAULT 1000) RETURNS stint.bulk_runs
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    run stint.bulk_runs;
    ids bigint[];
    step record;
BEGIN
    SELECT * INTO run FROM stint.bulk_runs AS r WHERE r.id = id FOR UPDATE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'there is no bulk run %', id USING ERRCODE = 'ST404',
            HINT = 'A plan that has not started is kept for a day. Make another with stint.plan_bulk.';
    ELSIF (most >= 1) IS NOT TRUE THEN
        RAISE EXCEPTION 'most must be at least 1' USING ERRCODE = 'ST400', HINT = 'A step takes up to 1,000 jobs.';
    ELSIF run.finished_at IS NOT NULL THEN
        RETURN run;
    ELSIF run.started_at IS NULL THEN
        -- The filter of an erasure may spell out what is to be erased.
        INSERT INTO stint.audit_log AS a (action, queue, note, details)
        VALUES ('bulk_' || run.action, run.filter ->> 'queue', run.note, run.options || jsonb_build_object(
            'run', id, 'total', run.total, 'filter', CASE WHEN run.action <> 'erase' THEN run.filter
                ELSE (SELECT jsonb_agg(k) FROM jsonb_object_keys(run.filter) AS k) END))
        RETURNING a.id, a.at INTO run._entry, run.started_at;
    END IF;

    SELECT p.ids INTO ids FROM stint._bulk_parts AS p WHERE p.run_id = id AND p.part = run._part;
    IF FOUND THEN
        most := least(most, cardinality(ids) - run._taken);
        step := stint._bulk_step(run, ids[run._taken + 1:run._taken + most]);
        run.done := run.done + step.done;
        run.skipped := run.skipped + most - step.done - cardinality(step.again);
        run._taken := (run._taken + most) % cardinality(ids);
        run._part := run._part + (run._taken = 0)::integer;
        INSERT INTO stint._bulk_parts (run_id, part, ids)
        SELECT id, max(p.part) + 1, step.again FROM stint._bulk_parts AS p
        WHERE p.run_id = id HAVING step.again <> '{}';
    END IF;

    IF run.done + run.skipped = run.total THEN
        IF run.action = 'erase' THEN
            run.missed := stint._finish_erasure(run);
            run.filter := NULL;
        END IF;
        DELETE FROM stint._bulk_parts AS p WHERE p.run_id = id;
        UPDATE stint.audit_log AS a SET details = a.details || jsonb_build_object('done', run.done)
        WHERE a.id = run._entry;
        run.finished_at := clock_timestamp();
        run._key := NULL;
    END IF;
    UPDATE stint.bulk_runs AS r
    SET filter = run.filter, done = run.done, skipped = run.skipped, missed = run.missed, started_at = run.started_at,
        stepped_at = clock_timestamp(), finished_at = run.finished_at, _key = run._key, _entry = run._entry,
        _part = run._part, _taken = run._taken
    WHERE r.id = id RETURNING * INTO run;
    RETURN run;
END
$$;

COMMENT ON FUNCTION stint.continue_bulk IS
    'Acts on the next jobs of a bulk run, up to 1,000, and returns its row. '
    'Call it, a transaction each time, until finished_at is set. Access: operator.';
