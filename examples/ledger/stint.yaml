queues:
  deposits:
    http: ${LEDGER_URL}
    guarantee: transactional
  fees:
    command: [python3, fee.py]
    guarantee: transactional
    env: {DATABASE_URL: "${DATABASE_URL}"}
