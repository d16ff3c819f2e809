// The child process for the Node peers. It mirrors serve.go; protocol.go describes the messages.
import { createInterface } from "node:readline";
import pg from "pg";

const spec = JSON.parse(process.env.STINT_BENCH_SPEC);
const micros = () => Math.round((performance.timeOrigin + performance.now()) * 1000);

const tally = { count: 0, bits: new Uint8Array(1 << 16), times: {} };
function mark(n) {
  if (n < spec.timed) tally.times[n] = micros();
  if (n >> 3 >= tally.bits.length) {
    const grown = new Uint8Array(n >> 2);
    grown.set(tally.bits);
    tally.bits = grown;
  }
  tally.bits[n >> 3] |= 1 << (n & 7);
  tally.count++;
}

function fail(err) {
  console.error(err);
  process.exit(1);
}

const pool = new pg.Pool({ connectionString: spec.url, max: spec.pool });
pool.on("error", fail);
pool.on("connect", (client) => client.on("error", fail));
const { open } = await import(`./${spec.driver}.js`);
const driver = await open(spec, pool, fail);

async function begin(from, count) {
  const tx = await pool.connect();
  await tx.query("BEGIN");
  await (count === 1 ? driver.enqueue(tx, from) : driver.enqueueMany(tx, from, count));
  return tx;
}

async function commit(tx) {
  await tx.query("COMMIT");
  tx.release();
}

const held = new Map();
let next = 0;
let limit = 0;
let stopping = false;
let producers = [];

async function produce() {
  while (!stopping) {
    if (next + spec.batch > limit) {
      await new Promise((resolve) => setTimeout(resolve, 2));
      continue;
    }
    const from = next;
    next += spec.batch;
    await commit(await begin(from, spec.batch));
    tally.count += spec.batch;
  }
}

const ops = {
  migrate: () => driver.migrate(),
  work: () => driver.work(mark),
  graph: ({ jobs }) => driver.graph(...jobs),
  produce(request) {
    limit = request.limit;
    producers = Array.from({ length: spec.concurrency }, () => produce().catch(fail));
  },
  count(request) {
    limit = Math.max(limit, request.limit);
  },
  async hold({ jobs }) {
    for (const n of jobs) held.set(n, await begin(n, 1));
  },
  commit: ({ jobs }) =>
    Promise.all(
      jobs.map((n) => {
        mark(n);
        return commit(held.get(n));
      }),
    ),
  async stop() {
    stopping = true;
    await Promise.all(producers);
    await driver.stop();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  await ops[request.op](request);
  const reply = { count: tally.count };
  if (request.op === "stop") {
    reply.seen = Buffer.from(tally.bits).toString("base64");
    reply.times = tally.times;
  }
  process.stdout.write(JSON.stringify(reply) + "\n");
}
process.exit(0);
