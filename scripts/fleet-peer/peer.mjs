// graphile-worker's side of scripts/bench-fleet. Prints one line of JSON.
//   node peer.mjs URL latency SAMPLES            milliseconds from each addJob to its start
//   node peer.mjs URL rate WORKERS SECONDS       empty jobs a second
import { setTimeout as sleep } from "node:timers/promises";
import { Logger, makeWorkerUtils, run } from "graphile-worker";

const [connectionString, mode, count, seconds] = process.argv.slice(2);
const options = { connectionString, logger: new Logger(() => () => {}), noHandleSignals: true };
const utils = await makeWorkerUtils(options);
const sql = (text) => utils.withPgClient((client) => client.query(text));
await utils.migrate();
await sql("TRUNCATE graphile_worker._private_jobs");

async function latency(samples) {
  let started;
  const runner = await run({ ...options, concurrency: 1, taskList: { empty: () => started(performance.now()) } });
  const times = [];
  while (times.length < samples) {
    await sleep(50);
    const [start, began] = [new Promise((resolve) => (started = resolve)), performance.now()];
    await utils.addJob("empty");
    times.push((await start) - began);
  }
  await runner.stop();
  return times;
}

async function rate(concurrency, seconds) {
  await utils.addJobs(Array.from({ length: 5000 * seconds }, () => ({ identifier: "empty", payload: {} })));
  await sql("ANALYZE graphile_worker._private_jobs");
  let done = 0;
  const runner = await run({ ...options, concurrency, maxPoolSize: concurrency + 2, taskList: { empty: () => void done++ } });
  await sleep(1000);
  const [before, began] = [done, performance.now()];
  await sleep(seconds * 1000);
  const rate = ((done - before) * 1000) / (performance.now() - began);
  await runner.stop();
  return rate;
}

console.log(JSON.stringify(mode === "latency" ? await latency(+count) : await rate(+count, +seconds)));
await utils.release();
