-- Nothing tells which of two jobs with one id a waiter meant, and it never runs on a guess.
CREATE OR REPLACE FUNCTION stint._renumber_waits(old_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
    new_id bigint;
BEGIN
    -- Of two live jobs, the one that waits gives its id up, since no worker holds it.
    UPDATE stint._waiting_jobs AS w
    SET id = nextval('stint._job_ids') WHERE w.id = old_id AND EXISTS (SELECT FROM stint.jobs AS l WHERE l.id = old_id)
    RETURNING * INTO j;
    IF FOUND THEN
        new_id := j.id;
        UPDATE stint._blockers AS e SET job_id = new_id WHERE e.job_id = old_id;
        UPDATE stint._watches AS w SET job_id = new_id WHERE w.job_id = old_id;
        UPDATE stint._wait_notes AS n SET job_id = new_id WHERE n.job_id = old_id AND n.kind <> 'ended';
        UPDATE stint._keys AS k SET job_id = new_id
        WHERE (k.queue, k.key, k.job_id) = (j.queue, j.idempotency_key, old_id);
        UPDATE stint._topic_keys AS k SET job_id = new_id
        WHERE (k.queue, k.key, k.job_id) = (j.queue, j.idempotency_key, old_id);
        PERFORM stint._on_enqueue(j);
        INSERT INTO stint.audit_log (action, queue, job_id, details)
        VALUES ('renumber', j.queue, new_id, jsonb_build_object('old_id', old_id));
    END IF;

    FOR j IN
        DELETE FROM stint._waiting_jobs AS w
        WHERE w.id IN (SELECT p.job_id FROM stint._pending_blockers AS p
                       WHERE p.blocker_id = old_id AND p.part IS NOT NULL)
          AND (SELECT count(*) FROM stint.all_jobs AS a WHERE a.id = w.id) = 1
        RETURNING w.*
    LOOP
        PERFORM stint._fail_waiter(j, old_id, lost => true);
    END LOOP;
END
$$;

COMMENT ON FUNCTION stint._renumber_waits IS
    'stint._renumber for a waiting job, and for the jobs that wait for an id that two jobs had.';
