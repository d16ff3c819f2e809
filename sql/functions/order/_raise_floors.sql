-- To find a line's first job, a claim reads past those that are due later, and past the dead index entries that an
-- old snapshot keeps. When that has taken long it records a floor, from which the next claim starts.
--
-- A floor must hide no job that could be first. So whoever adds a job to a line, or changes its time, calls
-- stint._join_lines. That holds the line's lock until it commits, and drops a floor that is above the job. A retry
-- need not, since no floor is raised past a job that has been tried.
CREATE OR REPLACE FUNCTION stint._raise_floors(queue text, tids tid[], now timestamptz) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    keys text[] := ARRAY(SELECT j.ordering_key FROM stint.jobs AS j
                         WHERE j.ctid = ANY (tids) AND num_nonnulls(j.ordering_key) = 1);
BEGIN
    IF keys = '{}' OR NOT stint._lock_lines(queue) THEN
        RETURN;
    END IF;
    keys := ARRAY(SELECT k FROM unnest(keys) AS k
                  WHERE pg_try_advisory_xact_lock(1937008949, stint._floor_lock(queue, k)));

    -- A statement of its own, so that its snapshot has all that the locks' last holders committed.
    INSERT INTO stint._floors (id, until, queue, line)
    SELECT front.id, least(old.until, passed.due_at, 'infinity'), queue, stint._digest(k)
    FROM unnest(keys) AS k
    CROSS JOIN stint._line_front(queue, k, now) AS front
    LEFT JOIN stint._floor(queue, k) AS old ON old.until > now
    CROSS JOIN LATERAL (
        SELECT min(CASE WHEN j._parked OR j._guarantee IS NOT NULL THEN '-infinity' ELSE j.run_at END) AS due_at
        FROM (SELECT * FROM stint._line_from(queue, k, false, coalesce(old.id, 0)) AS l WHERE l.id < front.id) AS j
    ) AS passed
    WHERE (passed.due_at > now) IS NOT FALSE AND front.id > coalesce(old.id, 0);
END
$$;

COMMENT ON FUNCTION stint._raise_floors IS
    'Records where the lines of these jobs, which a claim has locked, now begin.';
