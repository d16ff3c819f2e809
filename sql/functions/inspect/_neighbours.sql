-- Of many blockers it lists only dead letters, since those are what holds the job.
CREATE OR REPLACE FUNCTION stint._neighbours(of_id bigint, most integer, only_dead boolean) RETURNS json
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_custom_plan
SET jit = off
AS $$
BEGIN
    RETURN json_build_object(
        'blockers', ARRAY(
            (SELECT json_build_object('id', b.blocker_id, 'queue', b.queue, 'state', b.state) FROM stint.blockers AS b
             WHERE NOT only_dead AND b.job_id = of_id ORDER BY b.blocker_id LIMIT most)
            UNION ALL
            (SELECT json_build_object('id', d.id, 'queue', d.queue, 'state', 'dead')
             FROM stint._blockers AS e JOIN stint.dead_letters AS d ON d.id = e.blocker_id
             WHERE only_dead AND e.job_id = of_id ORDER BY d.id LIMIT most)),
        'waiters', ARRAY(
            SELECT json_build_object('id', e.job_id, 'queue', w.queue, 'state', coalesce(w.state, 'lost'))
            FROM (SELECT l.job_id FROM stint._blockers AS l WHERE l.blocker_id = of_id ORDER BY 1 LIMIT most) AS e
            LEFT JOIN LATERAL (SELECT * FROM stint._blocker_facts AS f WHERE f.id = e.job_id LIMIT 1) AS w ON true
            ORDER BY e.job_id));
END
$$;

COMMENT ON FUNCTION stint._neighbours IS 'A job''s first blockers and waiters, in brief. Access: reader.';
