-- The ledger has no unique key: nothing but stint keeps an entry from being posted twice.
CREATE TABLE ledger (account text NOT NULL, cents bigint NOT NULL);
