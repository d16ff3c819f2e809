-- A schedule stays its source's while every process is down. Only the same job at the same times can pass to
-- another source then, as when a program is renamed.
CREATE OR REPLACE FUNCTION stint._other_source(definition jsonb, new_source text) RETURNS text
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN (
        SELECT s.source FROM stint.schedules AS s
        WHERE s.name = definition ->> 'name' AND s.source <> new_source AND NOT s.removed
          AND ((s.cron, s.zone, s.queue, s.payload) <>
               (definition ->> 'cron', definition ->> 'zone', definition ->> 'queue', definition -> 'payload')
               OR EXISTS (SELECT FROM stint._declarations AS d
                          WHERE d.source = s.source AND s.name = ANY (d.names)
                            AND d.stopped_at IS NULL AND d.expires_at > clock_timestamp())));
END
$$;

COMMENT ON FUNCTION stint._other_source IS
    'The source that has a schedule of this name, if that keeps a new source from declaring it.';
