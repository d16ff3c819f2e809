-- An id belongs in just one of _waiting_jobs, jobs, dead_letters, finished_jobs and _outcomes. From each but the
-- last, this takes the ids no higher than a later table's highest, and looks them up in the later tables. It tries
-- only the lowest and the highest of them, up to "most" from each end, or all if that is null.
CREATE OR REPLACE FUNCTION stint._reused_ids(most integer) RETURNS SETOF bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = off
AS $$
DECLARE
    kept bigint := (SELECT max(o.job_id) FROM stint._outcomes AS o);
    finished bigint := greatest(kept, (SELECT max(f.id) FROM stint.finished_jobs AS f));
    ended bigint := greatest(finished, (SELECT max(d.id) FROM stint.dead_letters AS d));
BEGIN
    RETURN QUERY
    SELECT DISTINCT c.id
    FROM ((SELECT j.id, 1 FROM stint.jobs AS j WHERE j.id <= ended ORDER BY j.id LIMIT most)
          UNION (SELECT j.id, 1 FROM stint.jobs AS j WHERE j.id <= ended ORDER BY j.id DESC LIMIT most)
          UNION (SELECT d.id, 2 FROM stint.dead_letters AS d WHERE d.id <= finished ORDER BY d.id LIMIT most)
          UNION (SELECT d.id, 2 FROM stint.dead_letters AS d WHERE d.id <= finished ORDER BY d.id DESC LIMIT most)
          UNION (SELECT f.id, 3 FROM stint.finished_jobs AS f WHERE f.id <= kept ORDER BY f.id LIMIT most)
          UNION (SELECT f.id, 3 FROM stint.finished_jobs AS f WHERE f.id <= kept ORDER BY f.id DESC LIMIT most)
          UNION (SELECT w.id, 0 FROM stint._waiting_jobs AS w ORDER BY w.id LIMIT most)
          UNION (SELECT w.id, 0 FROM stint._waiting_jobs AS w ORDER BY w.id DESC LIMIT most)
    ) AS c (id, place)
    WHERE c.place < 1 AND (SELECT true FROM stint.jobs AS j WHERE j.id = c.id)
       OR c.place < 2 AND (SELECT true FROM stint.dead_letters AS d WHERE d.id = c.id)
       OR c.place < 3 AND (SELECT true FROM stint.finished_jobs AS f WHERE f.id = c.id)
       OR (SELECT true FROM stint._outcomes AS o WHERE o.job_id = c.id);
END
$$;

COMMENT ON FUNCTION stint._reused_ids IS 'The ids that two jobs have, since stint._job_ids was once behind.';
