CREATE OR REPLACE FUNCTION stint._signal_by_hand(flow_id bigint, signal text, payload jsonb, note text) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    answer text := stint.signal(flow_id, signal, payload);
BEGIN
    INSERT INTO stint.audit_log (action, queue, job_id, note, details)
    SELECT 'signal', j.queue, j.id, note, jsonb_build_object('signal', signal)
    FROM stint.all_jobs AS j WHERE j.id = flow_id AND answer = 'sent';
    RETURN answer;
END
$$;

COMMENT ON FUNCTION stint._signal_by_hand IS
    'stint.signal, with an entry in the audit log that leaves the payload out. Access: operator.';
