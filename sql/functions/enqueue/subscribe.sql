CREATE OR REPLACE FUNCTION stint.subscribe(topic text, queue text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM stint._check_topic(topic);
    IF queue IS NULL OR octet_length(queue) NOT BETWEEN 1 AND 128 THEN
        PERFORM stint._refuse('queue');
    END IF;
    INSERT INTO stint.subscriptions (topic, queue) VALUES (topic, queue) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN false;
    END IF;
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('subscribe', queue, jsonb_build_object('topic', topic));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint.subscribe IS
    'Gives a queue a job for all that is published to a topic from now on. '
    'Returns false if it was subscribed already. Access: operator, worker.';
