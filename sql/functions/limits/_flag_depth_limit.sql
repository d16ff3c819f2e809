-- Logical replication copies a queue's row and not the sequence, and fires only triggers that are ALWAYS.
CREATE OR REPLACE FUNCTION stint._flag_depth_limit() RETURNS trigger
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM setval('stint._depth_limited', 1);
    RETURN NULL;
END
$$;

COMMENT ON FUNCTION stint._flag_depth_limit IS 'Sets stint._depth_limited, however a queue comes to have a max_depth.';

CREATE OR REPLACE TRIGGER flag_depth_limit AFTER INSERT OR UPDATE OF max_depth ON stint.queues
FOR EACH ROW WHEN (NEW.max_depth IS NOT NULL) EXECUTE FUNCTION stint._flag_depth_limit();
ALTER TABLE stint.queues ENABLE ALWAYS TRIGGER flag_depth_limit;
