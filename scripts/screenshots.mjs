// Photographs each page of `weir demo --serve`, wide and narrow, light and dark.
// Usage, after scripts/browser: node scripts/screenshots.mjs WEIR FOLDER
// FOLDER/dashboard.png is the picture in the docs, before `pngquant 128`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { launch } from "../tests/web/browser/chromium.mjs";

const [weir, folder] = process.argv.slice(2);
const demo = spawn(weir, ["demo", "--serve", "--json", "--listen", "127.0.0.1:0"], { stdio: ["ignore", "pipe", "inherit"] });
const browser = await launch();
try {
  const [line] = await once(createInterface(demo.stdout), "line");
  const { origin } = new URL(JSON.parse(line).url);
  const { running, review } = await (await fetch(`${origin}/api/status`)).json();
  const pages = {
    overview: "/",
    queue: "/queue",
    held: "/queue?held=any",
    work: "/work?id=tasks:cache",
    review: "/review",
    delivery: `/review/${review[0].session}`,
    sessions: "/sessions",
    reports: "/reports",
    session: `/sessions/${running[0].session}`,
  };
  for (const [size, width] of Object.entries({ wide: 1240, narrow: 390 })) {
    for (const colorScheme of ["light", "dark"]) {
      const page = await browser.newPage({ viewport: { width, height: 800 }, colorScheme });
      for (const [name, path] of Object.entries(pages)) {
        await page.goto(origin + path);
        await page.screenshot({ path: `${folder}/${name}-${size}-${colorScheme}.png`, fullPage: true });
      }
      await page.close();
    }
  }
  const page = await browser.newPage({ viewport: { width: 1240, height: 1000 }, deviceScaleFactor: 1.5 });
  await page.goto(origin);
  await page.screenshot({ path: `${folder}/dashboard.png` });
} finally {
  await browser.close();
  demo.kill("SIGINT");
}
