// What the browser tests share: trees, and how Chromium is started. CUDOC names the program to test.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after } from "node:test";

/** These keep Chromium off the network. */
export const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"];

/** @type {(name: string) => string} */
export const pathOf = (name) => execFileSync("which", [name]).toString().trim();

/**
 * Writes files into a folder that is removed after the tests.
 * @param {Record<string, string>} files
 * @returns {string}
 */
export function treeOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "cudoc-"));
  after(() => rmSync(folder, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}
