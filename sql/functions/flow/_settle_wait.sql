CREATE OR REPLACE FUNCTION stint._settle_wait(s stint._steps) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    -- Decided before the signals are read, so that none that was sent in time can commit unseen.
    timed_out boolean := s.deadline <= clock_timestamp() AND (s.signals IS NULL OR stint._no_open_signal(s.job_id));
    winner record;
BEGIN
    SELECT * INTO winner FROM (
        SELECT g.sent_at AS at, g.name COLLATE "default", g.payload, g.id AS signal_id, NULL::integer AS step
        FROM unnest(s.signals) AS n (name),
        LATERAL (SELECT * FROM stint._signals AS l WHERE l.job_id = s.job_id AND l.name = n.name AND l.read_by IS NULL
                   AND l.sent_at <= coalesce(s.deadline, 'infinity') ORDER BY l.id LIMIT 1) AS g
        UNION ALL
        SELECT c.answered_at, p.name, NULL, NULL, p.seq
        FROM stint._steps AS p JOIN stint._children AS c ON c.child_id = p.child_id
        WHERE p.job_id = s.job_id AND p.seq = ANY (s.awaits) AND c.answered_at <= coalesce(s.deadline, 'infinity')
    ) AS candidates ORDER BY 1, 5 LIMIT 1;

    IF winner.signal_id IS NOT NULL THEN
        UPDATE stint._signals AS g SET read_by = s.seq, payload = NULL
        WHERE g.job_id = s.job_id AND g.id = winner.signal_id;
    ELSIF winner.step IS NOT NULL THEN
        IF NOT stint._take_answer(s.job_id, winner.step) THEN
            RETURN false;
        END IF;
    ELSIF timed_out IS NOT TRUE THEN
        RETURN false;
    END IF;
    UPDATE stint._steps AS l
    SET state = CASE WHEN winner.name IS NULL AND s.kind <> 'sleep' THEN 'timed_out' ELSE 'done' END,
        result = winner.payload, finished_at = clock_timestamp(),
        outcome = CASE WHEN s.kind = 'first' AND winner.name IS NOT NULL
                       THEN jsonb_build_object('winner', winner.name, 'child', winner.step IS NOT NULL) END
    WHERE l.job_id = s.job_id AND l.seq = s.seq;
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._settle_wait IS 'Records what ended a sleep, an await or a first. False if nothing has.';
