CREATE OR REPLACE FUNCTION stint.unsubscribe(topic text, queue text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM stint.subscriptions AS s
    WHERE s.topic = unsubscribe.topic COLLATE "C" AND s.queue = unsubscribe.queue COLLATE "C";
    IF NOT FOUND THEN
        PERFORM stint._await_standby();
        RETURN false;
    END IF;
    INSERT INTO stint.audit_log (action, queue, details)
    VALUES ('unsubscribe', queue, jsonb_build_object('topic', topic));
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint.unsubscribe IS
    'Ends a subscription, and leaves the jobs that it has made. Returns false if there was none. '
    'Access: operator, worker.';
