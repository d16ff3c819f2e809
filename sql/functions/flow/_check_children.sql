CREATE OR REPLACE FUNCTION stint._check_children(flow_id bigint, ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    line bigint[] := ARRAY(
        WITH RECURSIVE ancestors (id) AS (
            SELECT flow_id
            UNION SELECT c.flow_id FROM ancestors AS a JOIN stint._children AS c ON c.child_id = a.id)
        TABLE ancestors);
    fault record;
BEGIN
    SELECT j.id, CASE WHEN j.debounce_key IS NOT NULL THEN 'has a debounce key, so that a newer job could replace it'
                      ELSE 'would wait for its own flow, by its ordering key or as a blocker' END AS why
    INTO fault FROM stint._live_jobs AS j
    WHERE j.id = ANY (ids) AND (
        j.debounce_key IS NOT NULL
        OR EXISTS (SELECT FROM stint._blockers AS b WHERE b.job_id = j.id AND b.blocker_id = ANY (line))
        OR (j.queue, j.ordering_key) IN (SELECT f.queue, f.ordering_key FROM stint._live_jobs AS f
                                         WHERE f.id = ANY (line)))
    LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'step "%": its child %; leave that option out', (
            SELECT s.name FROM stint._children AS c JOIN stint._steps AS s ON (s.job_id, s.seq) = (c.flow_id, c.step)
            WHERE c.child_id = fault.id), fault.why USING ERRCODE = 'ST400';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_children IS 'Raises if one of these new children could never answer its flow.';
