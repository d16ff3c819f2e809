CREATE OR REPLACE FUNCTION stint._succeed_dead(d stint.dead_letters, job_result jsonb) RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM stint._finish(stint._job_of(d), 'succeeded', d.worker, job_result);
    PERFORM stint._track_follow_up(d.id, d.queue, d.correlation_id) WHERE NOT d._tracked;
    PERFORM stint._withdraw_follow_up(d.id);
END
$$;

COMMENT ON FUNCTION stint._succeed_dead IS 'Finishes as succeeded a dead letter that the caller has deleted.';
