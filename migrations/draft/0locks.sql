-- Every lock that this migration and the next need is taken here, before anything changes.
--
-- No order is safe by itself: a job that dies goes from jobs to dead_letters, and a replay the other
-- way. But Postgres looks for a deadlock only once a session has waited for deadlock_timeout. So a try
-- that has not got every lock well before then releases them all, and whoever waited for it goes on.
-- The first tries are short, since those that meet such a session cannot succeed.
-- +goose StatementBegin
DO $$
DECLARE
    -- In the order in which most transactions reach them.
    relations regclass[] := '{stint.queue_status, stint.idempotency_keys, stint.all_jobs, stint._access,
        stint.schedules, stint.queues, stint.workers, stint._limits, stint._turns, stint._keys, stint.jobs,
        stint.dead_letters, stint.finished_jobs, stint._outcomes, stint.audit_log, stint._statistics}';
    usual_timeout text := current_setting('lock_timeout');
    longest_try interval := current_setting('deadlock_timeout')::interval * 0.75;
    patience interval := '5 ms';
    give_up_at timestamptz;
    release_at timestamptz;
    relation regclass;
BEGIN
    -- Autovacuum yields only to a session that has waited for deadlock_timeout. This lock does that,
    -- and blocks no reader or writer. It is also the one that a new comment needs.
    LOCK TABLE stint._access, stint.schedules, stint.workers, stint._turns, stint._keys, stint.jobs,
        stint.dead_letters, stint._outcomes, stint.finished_jobs, stint.queues, stint._limits, stint.audit_log
        IN SHARE UPDATE EXCLUSIVE MODE;
    LOCK TABLE stint._statistics IN SHARE UPDATE EXCLUSIVE MODE;

    give_up_at := clock_timestamp() + interval '2 seconds';
    LOOP
        release_at := least(clock_timestamp() + longest_try, give_up_at);
        BEGIN
            FOREACH relation IN ARRAY relations LOOP
                EXECUTE format('SET LOCAL lock_timeout = %s',
                    greatest(1, floor(1000 * extract(epoch FROM least(patience, release_at - clock_timestamp())))));
                -- LOCK on a view would also lock all that it reads. This changes nothing, and locks the view alone.
                EXECUTE format(CASE (SELECT c.relkind FROM pg_class AS c WHERE c.oid = relation)
                    WHEN 'v' THEN 'ALTER VIEW %s RESET (check_option)' ELSE 'LOCK TABLE %s' END, relation);
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            IF clock_timestamp() >= give_up_at THEN
                RAISE;
            END IF;
        END;
        patience := least(patience * 1.5, longest_try);
        PERFORM pg_sleep(0.01);
    END LOOP;
    PERFORM set_config('lock_timeout', usual_timeout, true);
END
$$;
-- +goose StatementEnd
