// Starts the machine's Chromium, headless, able to reach nothing but loopback.

import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, resolve } from "node:path";

const tools = createRequire(new URL("../../../target/tools/browser/", import.meta.url));

export function launch() {
  const name = process.env.CHROMIUM ?? "chromium";
  const executablePath = process.env.PATH.split(delimiter).map((folder) => resolve(folder, name)).find(existsSync);
  if (!executablePath) throw new Error(`there is no ${name} on PATH; scripts/browser installs it`);
  const args = ["--disable-gpu", "--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return tools("playwright-core").chromium.launch({ executablePath, args });
}
