-- Of the jobs that share an id, the one at the earliest stage keeps it: live, then dead, then finished. So a live
-- job's lease, its place in line and the id that its producer got all stay valid. A dead letter keeps its outbound
-- key.
CREATE OR REPLACE FUNCTION stint._renumber(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    old_id bigint;
BEGIN
    FOREACH old_id IN ARRAY ids LOOP
        PERFORM stint._renumber_waits(old_id);
        WITH others AS (
            SELECT EXISTS (SELECT FROM stint._live_jobs AS j WHERE j.id = old_id) AS live,
                   EXISTS (SELECT FROM stint.dead_letters AS d WHERE d.id = old_id) AS dead,
                   EXISTS (SELECT FROM stint.finished_jobs AS f WHERE f.id = old_id) AS finished
        ), dead AS (
            UPDATE stint.dead_letters AS d
            SET id = n.id, correlation_id = coalesce(nullif(d.correlation_id, old_id::text), n.id::text),
                _extras = coalesce(d._extras, '{}') || jsonb_build_object(
                    'outbound_key', stint._outbound_key(jsonb_populate_record(NULL::stint.jobs, to_jsonb(d))),
                    -- Its new id hides which jobs came after it.
                    'forced', coalesce(d._extras -> 'forced', '[]') || to_jsonb(
                        stint._replay_conflicts(d.id, d.queue, d.ordering_key, d.debounce_key, d._extras, d._tracked)))
            FROM (SELECT nextval('stint._job_ids') AS id FROM others AS s WHERE s.live AND s.dead) AS n
            WHERE d.id = old_id RETURNING d.id, d.queue, d.idempotency_key AS key
        ), finished AS (
            UPDATE stint.finished_jobs AS f SET id = nextval('stint._job_ids')
            FROM others AS s WHERE f.id = old_id AND (s.live OR s.dead) RETURNING f.id, f.queue, f.idempotency_key
        ), kept AS (
            UPDATE stint._outcomes AS o SET job_id = nextval('stint._job_ids')
            FROM others AS s WHERE o.job_id = old_id AND (s.live OR s.dead OR s.finished)
            RETURNING o.job_id, o.queue, o.key
        ), moved AS (
            TABLE dead UNION ALL TABLE finished UNION ALL TABLE kept
        ), keys AS (
            UPDATE stint._keys AS k SET job_id = m.id
            FROM moved AS m WHERE k.queue = m.queue AND k.key = m.key AND k.job_id = old_id
        ), topic_keys AS (
            UPDATE stint._topic_keys AS k SET job_id = m.id
            FROM moved AS m WHERE k.queue = m.queue AND k.key = m.key AND k.job_id = old_id
        ), ended_keys AS (
            UPDATE stint._ended_keys AS k SET job_id = m.id
            FROM (TABLE dead UNION ALL TABLE finished) AS m WHERE k.queue = m.queue AND k.job_id = old_id
        ), unsuccessful AS (
            UPDATE stint._unsuccessful AS u SET job_id = f.id FROM finished AS f WHERE u.job_id = old_id
        ), follow_ups AS (
            UPDATE stint._follow_ups AS f SET job_id = d.id FROM dead AS d WHERE f.job_id = old_id
        ), dead_keys AS (
            UPDATE stint._dead_keys AS k SET job_id = d.id FROM dead AS d WHERE k.job_id = old_id AND NOT k.overtakes
        )
        INSERT INTO stint.audit_log (action, queue, job_id, details)
        SELECT 'renumber', m.queue, m.id, jsonb_build_object('old_id', old_id) FROM moved AS m;
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._renumber IS
    'Gives a new id to each ended job that shares one of these ids with another job.';
