"""Charges the fee on standard input exactly once."""

import json
import os
import sys

import psycopg

fee: dict = json.load(sys.stdin)

# The block is one transaction, which commits at its end.
with psycopg.connect(os.environ["DATABASE_URL"]) as db:
    db.execute("SELECT stint.acknowledge(%s)", [os.environ["STINT_LEASE"]])
    db.execute("INSERT INTO ledger (account, cents) VALUES (%s, %s)", [fee["account"], -fee["cents"]])
