-- Step 2 of stint._claim. tids are the rows it locked, bytes the size of their payloads, and resume the new cursor.
-- more says that the lane may have further due jobs. share, wait and rooms are always null here.
CREATE OR REPLACE FUNCTION stint._pick(
    queue text, cursor jsonb, now timestamptz, want integer, take_suspect boolean, worker_version integer,
    unparked bigint[],
    OUT tids tid[], OUT bytes bigint, OUT plain boolean, OUT more boolean, OUT resume jsonb, OUT share integer,
    OUT wait double precision, OUT rooms jsonb
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    lane smallint := cursor -> 'lane';
    from_run_at timestamptz := cursor ->> 'run_at';
    from_id bigint := cursor -> 'id';
    behind tid[];
BEGIN
    -- A job that stint._unpark has just released, and locked, is usually behind the cursor.
    IF cardinality(unparked) > 0 THEN
        behind := ARRAY(
            SELECT j.ctid FROM stint.jobs AS j
            WHERE j.id = ANY (unparked) AND j._lane = lane AND (j.run_at, j.id) < (from_run_at, from_id)
              AND stint._claimable(j, take_suspect, worker_version)
            LIMIT want);
        want := want - cardinality(behind);
    END IF;

    WITH locked AS MATERIALIZED (
        SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain
        FROM stint.jobs AS j
        WHERE j.queue = queue AND j._lane = lane AND (j.run_at, j.id) >= (from_run_at, from_id) AND j.run_at <= now
          AND NOT j._parked AND j._lease_token IS NULL AND stint._claimable(j, take_suspect, worker_version)
        ORDER BY j.run_at, j.id LIMIT want
        FOR UPDATE SKIP LOCKED
    )
    SELECT array_agg(l.ctid), sum(l._bytes), bool_and(l.plain) INTO tids, bytes, plain FROM locked AS l;

    IF tids IS NULL THEN
        resume := '{}';
    ELSE
        SELECT jsonb_build_object('run_at', j.run_at, 'id', j.id + 1) INTO resume
        FROM stint.jobs AS j WHERE j.ctid = tids[cardinality(tids)];
    END IF;
    more := coalesce(cardinality(tids) = want, cardinality(behind) > 0, false);
    IF cardinality(behind) > 0 THEN
        tids := behind || tids;
        plain := false;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick IS
    'Locks the next due jobs of a lane with no tenants. Unless they are plain they must pass stint._sift. '
    'Its result has the shape of stint._pick_fairly''s.';
