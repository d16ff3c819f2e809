ALTER TABLE stint._statistics ADD COLUMN discarded bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN stint._statistics.discarded IS 'Jobs that their handlers discarded.';
