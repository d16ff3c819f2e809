-- A result goes as text, so that no depth of nesting makes the page unreadable.
CREATE OR REPLACE FUNCTION stint._list_blockers(waiter_id bigint, after_id bigint) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
SET enable_bitmapscan = off
SET jit = off
AS $$
DECLARE
    page json[] := '{}';
    blocker json;
    bytes bigint := 0;
    more boolean := false;
BEGIN
    FOR blocker IN
        SELECT json_build_object('id', b.blocker_id, 'queue', b.queue, 'state', b.state, 'reason', b.reason,
                                 'last_error', b.last_error, 'result', b.result::text)
        FROM stint.blockers AS b WHERE b.job_id = waiter_id AND b.blocker_id > after_id ORDER BY b.blocker_id
    LOOP
        more := cardinality(page) = 1000 OR bytes > 4 << 20;
        EXIT WHEN more;
        page := page || blocker;
        bytes := bytes + octet_length(blocker::text);
    END LOOP;
    RETURN CASE WHEN stint._state(waiter_id) IS NOT NULL THEN json_build_object('blockers', page, 'more', more) END;
END
$$;

COMMENT ON FUNCTION stint._list_blockers IS
    'A page of a job''s rows of stint.blockers, by id; null if there is no such job. Access: producer, reader.';
