import { PgBoss } from "pg-boss";

// A job's id is pg-boss's lasting idempotency key: a second job with the same id is dropped.
const idFor = (n) => `00000000-0000-4000-8000-${n.toString(16).padStart(12, "0")}`;
const inside = (tx) => ({ executeSql: (text, values) => tx.query(text, values) });

export async function open(spec, _pool, fail) {
  const [queue] = spec.queues;
  const boss = new PgBoss({ connectionString: spec.url, max: spec.pool, useListenNotify: spec.prompt, schedule: false, flowIntervalSeconds: 1 });
  boss.on("error", fail);
  await boss.start();
  return {
    migrate: () => boss.createQueue(queue, { notify: spec.prompt }),

    work(mark) {
      const options = {
        batchSize: spec.batch,
        localConcurrency: spec.concurrency,
        burstWhenBatchFull: true,
        pollingIntervalSeconds: 0.5,
        notifyPollingIntervalSeconds: 0.5,
        transactional: spec.handler === "batch",
      };
      return boss.work(queue, options, async (jobs, tx) => {
        const numbers = jobs.map((job) => job.data.n);
        if (options.transactional) await tx.executeSql("INSERT INTO effects SELECT unnest($1::bigint[])", [numbers]);
        for (const n of numbers) mark(n);
      });
    },

    enqueue: (tx, n) => boss.send(queue, { n }, { db: inside(tx), ...(spec.keyed && { id: idFor(n) }) }),

    enqueueMany: (tx, from, count) =>
      boss.insert(
        queue,
        Array.from({ length: count }, (_, i) => ({ data: { n: from + i } })),
        { db: inside(tx) },
      ),

    graph(chains, length, waiter) {
      const job = (n, blockers) => ({ ref: `${n}`, name: queue, data: { n }, dependsOn: blockers.map(String) });
      const jobs = Array.from({ length: chains * length }, (_, n) => job(n, n < chains ? [] : [n - chains]));
      if (waiter) jobs.push(job(jobs.length, [...jobs.keys()]));
      return boss.flow(jobs);
    },

    stop: () => boss.stop({ graceful: true }),
  };
}
