CREATE OR REPLACE FUNCTION stint._check_flow(flow_id bigint) RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    j stint.jobs;
BEGIN
    SELECT * INTO j FROM stint._waiting_jobs AS w WHERE w.id = flow_id FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN NOT EXISTS (SELECT FROM stint._waiting_jobs AS w WHERE w.id = flow_id);
    ELSIF j._extras ? 'undoing' THEN
        RETURN stint._advance_undo(j);
    END IF;
    PERFORM stint._release_flows(ARRAY[flow_id]);
    RETURN true;
END
$$;

COMMENT ON FUNCTION stint._check_flow IS
    'Releases a flow if its wait is over, or takes its undo further. Returns false if a lock was in the way.';
