// Finds the way from the front page to a kernel, through a long pipeline and a broad call graph.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";

import axe from "axe-core";
import { chromium } from "playwright-core";

import { QUIET, pathOf, treeOf } from "./driver.js";

/** @type {(count: number, line: (n: number) => string) => string} */
const lines = (count, line) => Array.from({ length: count }, (_, n) => line(n)).join("\n");
const LAUNCHES = 20;
const folder = treeOf({
  "README.md": "# Planets\n\nMoves planets around a star.",
  "demos/nbody/sim.cu": `__global__ void nbody(float* to, const float* from) { to[threadIdx.x] = from[threadIdx.x]; }
    __global__ void push(float* to, const float* from) { to[threadIdx.x] = 2 * from[threadIdx.x]; }
    ${lines(60, (n) => `void nbody_with_a_long_name_${n}() {}`)}
    void hub() { ${lines(24, (n) => `nbody_with_a_long_name_${n}();`)} }
    ${lines(16, (n) => `void one_of_the_many_callers_of_the_hub_${n}() { hub(); }`)}
    void pull(float* force, float* place) { ${lines(LAUNCHES, () => "nbody<<<1, 32>>>(force, place);")} }
    void move(float* place, float* force) { ${lines(LAUNCHES, () => "push<<<1, 32>>>(place, force);")} }
    void both(float* place_of_each_planet, float* force) { nbody<<<1, 32>>>(force, place_of_each_planet); push<<<1, 32>>>(place_of_each_planet, force); }
    int main(int count) {
      float *place, *force, *host;
      ${lines(8, () => "cudaMemcpy(place, host, 128, cudaMemcpyHostToDevice);")}
      for (int step = 0; step < count; step++) {
        if (step % 10 == 0) { cudaMemcpy(host, place, 128, cudaMemcpyDeviceToHost); cudaMemset(force, 0, 128); }
        pull(force, place);
        move(place, force);
      }
    }`,
});
execFileSync(process.env.CUDOC, ["build", folder, "-o", join(folder, "site")]);
const browser = await chromium.launch({ executablePath: pathOf("chromium"), args: QUIET });
after(() => browser.close());

const [DESKTOP, PHONE] = [{ width: 1280, height: 800 }, { width: 390, height: 800 }];
const onPage = (name, address, options, steps) =>
  test(name, async () => {
    const page = await browser.newPage(options);
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    await page.goto(`${pathToFileURL(folder)}/site/${address}`);
    await steps(page);
    await page.close();
    assert.deepEqual(faults, []);
  });

for (const viewport of [DESKTOP, PHONE]) {
  onPage(`the first screen has the opening and the map, at ${viewport.width} px`, "index.html", { viewport }, async (page) => {
    assert.equal(await page.locator(".opening").textContent(), "Moves planets around a star.");
    const map = await page.locator(".map").boundingBox();
    assert.ok(map.y + map.height <= viewport.height);
    await page.locator(".phase summary", { hasText: "move" }).click();
    await page.locator(".phase[open] a.kernel").click();
    await page.waitForURL(/push\.html$/);
  });

  onPage(`a long pipeline starts folded, and shows the wires of a buffer, at ${viewport.width} px`, "fn/demos/nbody/sim.cu/main.html", { viewport }, async (page) => {
    const rows = page.locator(".steps :is(summary, .step):visible");
    const starts = async () => (await rows.allInnerTexts()).map((text) => text.split(" ")[0]);
    assert.deepEqual(await starts(), ["Before", "repeat", "if", "pull", "move"]);
    assert.ok(await page.locator("#pipeline-view").isHidden());
    assert.equal(await page.locator(".wires path").count(), 0);
    await rows.nth(4).getByText("force").hover();
    assert.equal(await page.locator(".wires path").count(), 1);
    assert.deepEqual((await page.locator(".wired .call").allInnerTexts()), ["pull", "move"]);
    await page.mouse.move(0, 0);
    assert.equal(await page.locator(".wires path").count(), 0);
    await rows.nth(4).getByText("force").click();
    await rows.nth(4).locator(".call").click();
    await page.waitForFunction(() => document.querySelectorAll(".wires path").length > 1);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run(".steps", { preload: false }));
    assert.deepEqual(violations.filter(({ impact }) => impact === "serious" || impact === "critical").map(({ id }) => id), []);
  });

  onPage(`a call graph opens with its own function in view, at ${viewport.width} px`, "fn/demos/nbody/sim.cu/hub.html", { viewport }, async (page) => {
    const view = await page.locator(".graph").boundingBox();
    const node = await page.locator('.graph a[href="hub.html"]').boundingBox();
    assert.ok(view.height <= viewport.height && node.height > 20);
    assert.ok(view.x <= node.x && node.x + node.width <= view.x + view.width);
    assert.ok(view.y <= node.y && node.y + node.height <= view.y + view.height);
  });
}

onPage("a short pipeline's figure keeps its size on a phone", "fn/demos/nbody/sim.cu/both.html", { viewport: PHONE }, async (page) => {
  const { zoom, width } = await page.locator("#pipeline-view svg").evaluate((svg) => ({ zoom: svg.getScreenCTM().a, width: svg.viewBox.baseVal.width }));
  assert.ok(width > PHONE.width && zoom > 0.99);
});

onPage("search puts a folder or a program of that name first, and finds what cudoc derived", "index.html", { viewport: DESKTOP }, async (page) => {
  const derived = await page.locator(".cards li", { hasText: "push" }).locator("p").first().textContent();
  assert.ok(derived.length > 10);
  for (const [typed, first] of [["nbody", "folder"], ["sim", "program"], [`push ${derived}`, "kernel"]]) {
    await page.keyboard.press("Escape");
    await page.keyboard.press("/");
    await page.keyboard.insertText(typed);
    await page.locator(`#results li:first-child a.${first}`).waitFor();
  }
});

onPage("Back from a result returns to the reader's place, and the keys still work", "src/demos/nbody/sim.cu.html", { viewport: DESKTOP }, async (page) => {
  const shows = (hasText) => page.locator("#results li:first-child a", { hasText }).waitFor();
  await page.evaluate(() => scrollTo(0, 900));
  await page.keyboard.type("/push");
  await shows("push");
  await page.keyboard.press("Enter");
  await page.waitForURL(/push\.html$/);
  await page.goBack();
  await page.waitForFunction(() => scrollY === 900);
  assert.ok(await page.locator("#results").isHidden());
  await page.keyboard.press("/");
  await shows("push");
  await page.keyboard.type("hub");
  await shows("hub");
  assert.deepEqual(await page.evaluate(() => [document.querySelector("#search").value, scrollY]), ["hub", 900]);
});

for (const [colorScheme, isDark] of [["light", false], ["dark", true]]) {
  onPage(`thumbnails follow the ${colorScheme} theme`, "kernels.html", { viewport: PHONE, colorScheme }, async (page) => {
    const shot = (await page.locator(".cards img").first().screenshot()).toString("base64");
    const brightness = await page.evaluate(async (shot) => {
      const image = Object.assign(new Image(), { src: `data:image/png;base64,${shot}` });
      await image.decode();
      const pixel = new OffscreenCanvas(4, 4).getContext("2d");
      pixel.drawImage(image, 0, 0);
      return pixel.getImageData(2, 2, 1, 1).data[0];
    }, shot);
    assert.equal(brightness < 64, isDark);
    assert.ok((await page.locator(".cards li").first().boundingBox()).height < 140);
  });
}
