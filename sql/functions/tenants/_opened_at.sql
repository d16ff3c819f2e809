CREATE OR REPLACE FUNCTION stint._opened_at(queue text, tenant text, break_after integer) RETURNS timestamptz
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (SELECT f.at FROM stint._failures AS f WHERE f.queue = queue AND f.tenant = tenant
            ORDER BY f.id OFFSET break_after - 1 LIMIT 1);
END
$$;

COMMENT ON FUNCTION stint._opened_at IS 'When a tenant''s breaker opened; null if it is closed.';
