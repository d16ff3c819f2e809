-- A job that is running is erased once it has stopped, and a flow once it has been undone. That undo needs its jobs,
-- and the results of the flow's children, so those wait too.
CREATE OR REPLACE FUNCTION stint._erase_many(ids bigint[], purge boolean, OUT done integer, OUT again bigint[])
LANGUAGE plpgsql
AS $$
DECLARE
    to_cancel bigint[] := ARRAY(
        SELECT unnest(ids) EXCEPT SELECT c.child_id FROM stint._children AS c WHERE c.child_id = ANY (ids) AND c.n = 0);
    undo_jobs bigint[];
    erased bigint[];
BEGIN
    PERFORM stint._cancel_many(to_cancel, stint._lock_unleased(to_cancel, wait => false)),
            stint._discard_flows(ids);
    again := ARRAY(
        SELECT j.id FROM stint._live_jobs AS j WHERE j.id = ANY (ids)
        UNION
        SELECT c.child_id FROM stint._children AS c
        WHERE c.child_id = ANY (ids) AND (
            EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = c.flow_id AND w._extras ? 'undoing')
            OR EXISTS (SELECT FROM stint._cancellations AS r JOIN stint._live_jobs AS j ON j.id = c.flow_id
                       WHERE r.job_id = c.flow_id)));
    ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(again) ORDER BY 1);
    -- These may be newer than the plan.
    undo_jobs := ARRAY(SELECT c.child_id FROM stint._children AS c
                       WHERE c.flow_id = ANY (ids) AND c.n = 0 AND c.state <> 'live' EXCEPT SELECT unnest(ids));

    erased := (stint._erase(ids || undo_jobs)).erased;
    -- A dead letter may have been replayed just now.
    again := again || ARRAY(SELECT j.id FROM stint.all_jobs AS j
                            WHERE j.id = ANY (ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(erased))));
    done := (SELECT count(*) FROM (SELECT unnest(erased) EXCEPT SELECT unnest(undo_jobs)) AS e);
    IF purge THEN
        PERFORM stint._purge(ARRAY(SELECT unnest(ids || undo_jobs) EXCEPT SELECT unnest(again)));
    END IF;
END
$$;

COMMENT ON FUNCTION stint._erase_many IS 'stint._bulk_step for an erasure.';
