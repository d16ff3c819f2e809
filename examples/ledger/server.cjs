// Posts each job to the ledger exactly once. Run it with DATABASE_URL and PORT set.
const http = require("node:http");
const { json } = require("node:stream/consumers");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL });
// A connection that breaks fails its query too, so these events need no more than a listener.
pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

/** @param {{account: string, cents: number}} entry @param {string | undefined} lease */
async function post(entry, lease) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query("INSERT INTO ledger (account, cents) VALUES ($1, $2)", [entry.account, entry.cents]);
    await client.query("SELECT stint.acknowledge($1)", [lease]);
    await client.query("COMMIT");
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}

const server = http.createServer(async (request, response) => {
  try {
    await post(await json(request), request.headers["stint-lease"]);
    response.end();
  } catch (error) {
    response.writeHead(500).end(error.message);
  }
});
server.listen(process.env.PORT ?? 8002, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
