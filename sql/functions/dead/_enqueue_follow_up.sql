CREATE OR REPLACE FUNCTION stint._enqueue_follow_up(dead_id bigint) RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT q.on_dead, d.correlation_id, d.tenant, 'stint', true,
           jsonb_build_object('job_id', d.id, 'queue', d.queue, 'reason', d.reason, 'last_error', d.last_error,
                              'may_have_had_effect', stint._needs_force(d.reason)
                                  OR stint._may_have_sent(d.possible_duplicate, d._guarantee, d.reason)
                                  OR stint._left_effects(d.id))
    INTO j.queue, j.correlation_id, j.tenant, j.producer, j._follow_up, j.payload
    FROM stint.dead_letters AS d JOIN stint.queues AS q ON q.name = d.queue
    -- An unrecorded job had its effect, so there is nothing to make up for.
    WHERE d.id = dead_id AND q.on_dead IS NOT NULL AND NOT d._follow_up AND d.reason <> 'unrecorded';
    IF FOUND THEN
        INSERT INTO stint._follow_ups (job_id, follow_up_id, queue)
        VALUES (dead_id, stint._insert_job(j), j.payload ->> 'queue')
        ON CONFLICT (job_id) DO UPDATE SET follow_up_id = excluded.follow_up_id, succeeded_at = NULL;
    END IF;
END
$$;

COMMENT ON FUNCTION stint._enqueue_follow_up IS
    'Enqueues a job about a new dead letter, if its queue has on_dead. max_depth never refuses it.';
