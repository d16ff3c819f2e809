CREATE OR REPLACE FUNCTION stint._check_topic(topic text) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF topic IS NULL OR octet_length(topic) NOT BETWEEN 1 AND 128 THEN
        RAISE EXCEPTION 'a topic name must be 1 to 128 bytes'
            USING ERRCODE = 'ST400', HINT = 'Name the event, such as ''order.paid''.';
    END IF;
END
$$;

COMMENT ON FUNCTION stint._check_topic IS 'Raises unless a topic can have this name.';
