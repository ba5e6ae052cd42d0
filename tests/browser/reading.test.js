// Searches and reads a tree with long paths, in Chromium and Firefox. CUDOC names the program to test.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

// Playwright drives only its own build of Firefox.
import puppeteer from "puppeteer-core";

import { QUIET, pathOf, treeOf } from "./driver.js";

const DEEP = "Samples/4_CUDA_Libraries_with_a_rather_long_name";
const [FIRST, SECOND] = ["conjugateGradientMultiDeviceCooperativeGroups", "simpleCUFFT_callback_two_dimensions"];
const LONG = "layernorm_backward_kernel_with_a_name_that_is_wider_than_a_phone";
const program = `/// Normalises. ${"Words that go on. ".repeat(20)} Aardvark, \\f$ ${"a_1 + ".repeat(40)} b \\f$.
/// @param out_of_a_very_long_name_for_a_parameter https://example.com/${"long/".repeat(20)}
__global__ void ${LONG}(float* out_of_a_very_long_name_for_a_parameter) { out_of_a_very_long_name_for_a_parameter[threadIdx.x] = 0; }
int main() { float* p; ${LONG}<<<1, 8>>>(p); ${LONG}<<<2, 8>>>(p); }`;
const FILES = {
  [`${DEEP}/${FIRST}/src/${FIRST}.cu`]: program,
  [`${DEEP}/${SECOND}/src/${FIRST}.cu`]: program,
  [`${DEEP}/${SECOND}/README.md`]: `# ${LONG}\n\n|${"heading|".repeat(20)}\n|${"-|".repeat(20)}\n\n${"Text.\n\n".repeat(80)}Zebra`,
  "many.h": Array.from({ length: 50 }, (_, n) => `#define COUNTED_${n} ${n}\n`).join(""),
};

const folder = treeOf(FILES);
const site = join(folder, "site");
execFileSync(process.env.CUDOC, ["build", folder, "-o", site]);
const GUIDE = `guide/${DEEP}/${SECOND}/README.html`;

const BROWSERS = {
  chromium: { browser: "chrome", args: [...QUIET, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])] },
  "firefox-esr": { browser: "firefox" },
};
for (const [name, options] of Object.entries(BROWSERS)) {
  test(name, async (context) => {
    const executablePath = pathOf(name);
    const browser = await puppeteer.launch({ executablePath, defaultViewport: { width: 390, height: 800 }, ...options });
    context.after(() => browser.close());
    const page = await browser.newPage();
    const faults = [];
    // Firefox also reports a formula that it lays out while the page is half read.
    page.on("pageerror", ({ message }) => message.startsWith("Invalid markup") || faults.push(message));
    const open = (address) => page.goto(`${pathToFileURL(site)}/${address}`);
    const shows = (text) => page.waitForFunction((text) => document.querySelector("#results").textContent.includes(text), {}, text);
    const search = async (words) => {
      await page.keyboard.press("Escape");
      await page.keyboard.type(`/${words}`);
    };

    await context.test("no page scrolls sideways on a phone", async () => {
      for (const address of readdirSync(site, { recursive: true }).filter((file) => file.endsWith(".html"))) {
        await open(address);
        const excess = await page.evaluate(() => document.documentElement.scrollWidth - document.documentElement.clientWidth);
        assert.equal(excess, 0, address);
      }
    });

    await context.test("search covers whole texts, forgives typos and tells namesakes apart", async () => {
      await open("index.html");
      for (const [words, found] of [["aardvark", LONG], ["aardvrak", "Aardvark"], ["zebra", "README.md"], ["layernorm bakward", `${SECOND}/src/`]]) {
        await search(words);
        await shows(found);
      }
      await search("counted");
      await shows("10 more results");
      await page.click("#results button");
      assert.equal((await page.$$("#results a")).length, 50);
    });

    await context.test("search keeps the reader's place and keys", async () => {
      await open(GUIDE);
      await page.evaluate(() => scrollTo(0, 900));
      await page.keyboard.press("/");
      await page.keyboard.type("count");
      await shows("COUNTED_0");
      await page.keyboard.press("ArrowDown");
      await page.keyboard.type("ed_49");
      await shows("COUNTED_49");
      assert.equal(await page.$eval("#search", (box) => box.value), "counted_49");
      await page.keyboard.press("Escape");
      assert.equal(await page.evaluate(() => scrollY), 900);
      await open(`index.html?search=${LONG}`);
      await shows(LONG);
    });

    await context.test("on a phone, results show what tells namesakes apart, and names break between their words", async () => {
      await open(`kernel/${DEEP}/${FIRST}/src/${FIRST}.cu/${LONG}.html`);
      await search("layernorm");
      await shows(`${SECOND}/src/`);
      assert.deepEqual(await page.$$eval("#results a", (links) => links.filter((link) => link.scrollWidth > link.clientWidth).length), 0);
      for (const address of [page.url().slice(pathToFileURL(site).href.length + 1), `folder/${DEEP}.html`, "kernels.html"]) {
        await open(address);
        const broken = await page.$$eval("h1, dt a, .cards b, td code", (names) =>
          names.flatMap((name) => [...name.childNodes]).flatMap((node) =>
            [...(node.data ?? "").matchAll(/[A-Z]?[a-z]+/g)].filter((word) => {
              const range = new Range();
              range.setStart(node, word.index);
              range.setEnd(node, word.index + word[0].length);
              return new Set([...range.getClientRects()].filter(({ width }) => width).map(({ top }) => top)).size > 1;
            }).map(String),
          ),
        );
        assert.deepEqual(broken, [], address);
      }
    });

    await context.test("search says when its index is missing", async () => {
      await open("files.html");
      renameSync(join(site, "search-index.js"), join(site, "away"));
      await search("a");
      await shows("could not be loaded").finally(() => renameSync(join(site, "away"), join(site, "search-index.js")));
      await search("aard");
      await shows(LONG);
    });
    assert.deepEqual(faults, []);
  });
}
