CREATE OR REPLACE FUNCTION stint._adopt(flow_id bigint, steps jsonb) RETURNS boolean
LANGUAGE plpgsql
SET enable_bitmapscan = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    ids bigint[];
    plain integer;
BEGIN
    WITH listed AS (
        INSERT INTO stint._children (child_id, flow_id, step, n, regardless)
        SELECT c.id, flow_id, s.seq, c.n, s.regardless IS TRUE
        FROM jsonb_to_recordset(steps) AS s (seq integer, child_ids bigint[], regardless boolean),
             unnest(s.child_ids) WITH ORDINALITY AS c (id, n)
        RETURNING child_id
    ), marked AS (
        -- The mark has a child's end reach stint._track_children.
        UPDATE stint.jobs AS j SET _extras = coalesce(j._extras, '{}') || '{"parent": true}'
        WHERE j.id = ANY (ARRAY(TABLE listed)) RETURNING j.ordering_key, j.debounce_key
    )
    SELECT ARRAY(TABLE listed),
           (SELECT count(*) FROM marked AS m WHERE num_nonnulls(m.ordering_key, m.debounce_key) = 0)
    INTO ids, plain;

    IF plain < cardinality(ids) THEN
        PERFORM stint._check_children(flow_id, ids);
        UPDATE stint._waiting_jobs AS w SET _extras = w._extras || '{"parent": true}' WHERE w.id = ANY (ids);
        -- A child whose blocker was cancelled has ended already.
        PERFORM stint._track_children(ids, dead => false);
    END IF;
    RETURN plain = cardinality(ids);
END
$$;

COMMENT ON FUNCTION stint._adopt IS
    'Makes children of the jobs that a leg''s steps have enqueued. False if one may have ended already.';
