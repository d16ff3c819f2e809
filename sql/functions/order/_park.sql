-- The jobs of a queue that share an ordering key form a line, and run one at a time. Parking a job takes it out of
-- the claim index, so that claims do not read it again until stint._unpark finds it first in its line.
CREATE OR REPLACE FUNCTION stint._park(queue text, tids tid[], now timestamptz, further integer) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    keys text[];
    last_ids bigint[];
BEGIN
    WITH parked AS (UPDATE stint.jobs AS j SET _parked = true WHERE j.ctid = ANY (tids) RETURNING j.ordering_key, j.id)
    SELECT array_agg(l.ordering_key), array_agg(l.id) INTO keys, last_ids
    FROM (SELECT p.ordering_key, max(p.id) AS id FROM parked AS p GROUP BY 1) AS l;
    IF further = 0 THEN
        RETURN;
    END IF;

    -- Park the jobs behind these too, or a worker with one free slot would need a claim for each job of a stuck
    -- line. None of them can be first, since each has a parked job ahead of it.
    tids := ARRAY(
        SELECT n.ctid FROM unnest(keys, last_ids) AS l (key, id),
        LATERAL (
            SELECT j.ctid, j._parked, j.run_at FROM stint.jobs AS j
            WHERE j.queue = queue AND j.ordering_key = l.key AND NOT j._head AND j.id > l.id
            ORDER BY j.ordering_key, j._head DESC, j.id LIMIT further / cardinality(keys)) AS n
        WHERE NOT n._parked AND n.run_at <= now);
    UPDATE stint.jobs AS j SET _parked = true
    WHERE j.ctid = ANY (ARRAY(
        SELECT l.ctid FROM stint.jobs AS l
        WHERE l.ctid = ANY (tids) AND l.run_at <= now AND l._lease_token IS NULL FOR UPDATE SKIP LOCKED));
END
$$;

COMMENT ON FUNCTION stint._park IS
    'Parks jobs that a claim has locked and whose turn has not come, and up to further of the due jobs behind them. '
    'The caller holds stint._lock_lines.';
