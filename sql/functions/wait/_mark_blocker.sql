-- The lock matters even if the job is marked already. Its acknowledgement deletes the row, and so comes after this
-- transaction's commit and sees the watch. If the acknowledgement came first, the row is locked or gone.
CREATE OR REPLACE FUNCTION stint._mark_blocker(blocker_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    mark constant jsonb := '{"linked": true}';
    extras jsonb;
BEGIN
    SELECT coalesce(j._extras, '{}') INTO extras FROM stint.jobs AS j WHERE j.id = blocker_id FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.jobs AS j SET _extras = extras || mark WHERE j.id = blocker_id AND NOT extras @> mark;
        RETURN true;
    END IF;
    SELECT coalesce(d._extras, '{}') INTO extras FROM stint.dead_letters AS d
    WHERE d.id = blocker_id FOR UPDATE SKIP LOCKED;
    IF FOUND THEN
        UPDATE stint.dead_letters AS d SET _extras = extras || mark WHERE d.id = blocker_id AND NOT extras @> mark;
        RETURN true;
    END IF;
    PERFORM FROM stint._waiting_jobs AS w WHERE w.id = blocker_id FOR UPDATE SKIP LOCKED;
    RETURN FOUND;
END
$$;

COMMENT ON FUNCTION stint._mark_blocker IS
    'Makes sure that an unfinished job''s success reaches stint._free_waiters. False if it is locked or has finished.';
