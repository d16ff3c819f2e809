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
    behind record;
BEGIN
    -- The jobs that stint._unpark has just locked are not in the lane's index.
    IF cardinality(unparked) > 0 THEN
        SELECT array_agg(b.ctid) AS tids, sum(b._bytes) AS bytes, bool_and(b.plain) AS plain INTO behind
        FROM (SELECT j.ctid, j._bytes, NOT stint._needs_sift(j) AS plain FROM stint.jobs AS j
              WHERE j.id = ANY (unparked) AND j._lane = lane AND j.run_at <= now
                AND stint._claimable(j, take_suspect, worker_version)
              LIMIT want) AS b;
        want := want - coalesce(cardinality(behind.tids), 0);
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
    more := coalesce(cardinality(tids) = want, want = 0 AND cardinality(unparked) > 0, false);
    IF cardinality(unparked) > 0 THEN
        tids := behind.tids || tids;
        bytes := coalesce(bytes, 0) + coalesce(behind.bytes, 0);
        plain := plain IS NOT FALSE AND behind.plain IS NOT FALSE;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._pick IS
    'Locks the next due jobs of a lane with no tenants. Unless they are plain they must pass stint._sift. '
    'Its result has the shape of stint._pick_fairly''s.';
