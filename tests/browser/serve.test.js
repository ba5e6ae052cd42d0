// Keeps a page open while `cudoc serve` is stopped and started, and while its kernel is edited away.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { test } from "node:test";

import { chromium } from "playwright-core";

import { QUIET, pathOf, treeOf } from "./driver.js";

/** @type {(comment: string, name?: string) => string} */
const source = (comment, name = "fill") => `/// ${comment}\n__global__ void ${name}(float* p) { p[threadIdx.x] = 0; }\n`;
const folder = treeOf({ "a.cu": source("First.") });

/** @type {(text: string) => void} The file is moved into place, so that no build sees half of it. */
const save = (text) => {
  writeFileSync(join(folder, "draft"), text);
  renameSync(join(folder, "draft"), join(folder, "a.cu"));
};

test("an open page follows the server and the edits", async (context) => {
  const serve = async (port) => {
    const server = spawn(process.env.CUDOC, ["serve", folder, "--port", port], { stdio: ["ignore", "ignore", "pipe"] });
    context.after(() => server.kill());
    const url = await new Promise((resolve, reject) => {
      createInterface(server.stderr).on("line", (line) => line.includes("http://") && resolve(new URL(line.match(/http:\S+/)[0])));
      server.on("exit", reject);
    });
    return { server, url };
  };
  const browser = await chromium.launch({ executablePath: pathOf("chromium"), args: QUIET });
  context.after(() => browser.close());
  const page = await browser.newPage();
  const shows = (selector, hasText) => page.locator(selector, { hasText }).waitFor();

  const { server, url } = await serve("0");
  await page.goto(`${url}kernel/a.cu/fill.html`);
  assert.equal(await page.locator(".failure:visible").count(), 0);
  server.kill();
  await once(server, "exit");
  await shows(".failure", "The server has stopped");
  save(source("Second."));
  await serve(url.port);
  await shows(".prose", "Second.");
  assert.equal(await page.locator(".failure:visible").count(), 0);

  save(source("Second.", "fil"));
  await shows("[role=alert]", "An edit has removed fill");
  await shows(".prose", "Second.");
  save(`#ifndef OLD\n${source("Third.")}`);
  await shows("[role=alert]", "a.cu:1: this conditional has no `#endif`");
  await shows(".prose", "Third.");

  await page.goto(`${url}kernel/b.cu/fill.html`);
  await page.getByRole("button", { name: "Search" }).click();
  await shows("#results li:first-child a.kernel", "fill");
});
