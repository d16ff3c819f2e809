CREATE OR REPLACE FUNCTION stint.signal(id bigint, name text, payload jsonb DEFAULT NULL, key text DEFAULT NULL)
RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off
AS $$
#variable_conflict use_variable
DECLARE
    earlier integer := coalesce(nullif(current_setting('stint.signals', true), ''), '0');
    can_go_on boolean;
BEGIN
    IF (octet_length(name) BETWEEN 1 AND 128) IS NOT TRUE THEN
        PERFORM stint._refuse('signal_name');
    ELSIF octet_length(key) NOT BETWEEN 1 AND 512 THEN
        PERFORM stint._refuse('signal_key');
    ELSIF octet_length(payload::text) > 1048576 THEN
        PERFORM stint._refuse('payload_size');
    END IF;
    -- See stint._no_open_signal. Postgres has room for only so many locks, so a long run of signals shares one.
    PERFORM CASE WHEN earlier < 100 THEN pg_advisory_xact_lock_shared(1937008963, hashint8(id))
                 ELSE pg_advisory_xact_lock_shared(1937008961, 0) END,
            set_config('stint.signals', (earlier + 1)::text, true);

    IF EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = id AND g.key = key) THEN
        PERFORM stint._await_standby();
        RETURN 'duplicate';
    END IF;
    can_go_on := (SELECT (j._extras ? 'undoing') IS NOT TRUE FROM stint._live_jobs AS j WHERE j.id = id
                  UNION ALL SELECT d.reason <> 'undone' FROM stint.dead_letters AS d WHERE d.id = id LIMIT 1);
    IF can_go_on IS NOT TRUE THEN
        RETURN CASE WHEN stint._state(id) IS NULL THEN 'not_found' ELSE 'too_late' END;
    ELSIF EXISTS (SELECT FROM stint._signals AS g WHERE g.job_id = id AND g.read_by IS NULL OFFSET 999) THEN
        PERFORM stint._refuse('signals_unread', format('job %s: ', id));
    END IF;

    INSERT INTO stint._signals (job_id, sent_at, name, key, payload) VALUES (id, clock_timestamp(), name, key, payload)
    ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN 'duplicate';
    END IF;
    INSERT INTO stint._wait_notes (kind, job_id, queue) VALUES ('flow', id, '');
    RETURN 'sent';
END
$$;

COMMENT ON FUNCTION stint.signal IS
    'Sends a flow a signal, which commits with this transaction and is kept until the flow awaits it. '
    'Returns sent, duplicate (this flow was sent that key before), too_late or not_found. Access: producer.';
