// Run in a network namespace of its own, whose one other address is the second argument.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

const [weir, own] = process.argv.slice(2);
for (const [listen, hosts] of [["0.0.0.0", ["127.0.0.1", own]], [own, [own]]]) {
  const server = spawn(weir, ["serve", "--json", "--listen", `${listen}:0`], { stdio: ["ignore", "pipe", "inherit"] });
  try {
    const link = new URL(JSON.parse((await once(createInterface(server.stdout), "line"))[0]).url);
    const headers = { Authorization: link.hash.replace("#token=", "Bearer ") };
    for (const url of hosts.flatMap((host) => ["", "api/status", "metrics"].map((path) => `http://${host}:${link.port}/${path}`))) {
      const stranger = await fetch(url);
      assert.equal(stranger.status, 401, url);
      assert.doesNotMatch(await stranger.text(), /secret-plan/);
      assert.equal((await fetch(url, { headers })).status, 200, url);
    }
  } finally {
    server.kill();
  }
}
