CREATE OR REPLACE FUNCTION stint._drop_flows(ids bigint[]) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    WITH steps AS (DELETE FROM stint._steps AS s WHERE s.job_id = ANY (ids)),
         signals AS (DELETE FROM stint._signals AS g WHERE g.job_id = ANY (ids))
    DELETE FROM stint._children AS c WHERE c.flow_id = ANY (ids);
END
$$;

COMMENT ON FUNCTION stint._drop_flows IS 'Deletes what is kept of these flows beside their history.';
