// Takes picks from the form, the pointer, the keyboard and the address.
/* global all, courseOf, figures, form, show, stageShown, tokens, trace */

const [block, thread, step, play] = ["block", "thread", "step", "play"].map(
  (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name)),
);
const KEYS = /** @type {const} */ (["block", "thread", "step", "stage", "access", "array", "cell"]);
/** @type {Picked} */
let kept = {};
let timer = 0;

/**
 * Shows a pick until another is kept. It goes into the address's query, which a link to a heading leaves alone.
 * @param {Picked} pick
 * @returns {void}
 */
function keep(pick) {
  kept = pick;
  // What is being typed is left alone.
  for (const [field, value] of /** @type {const} */ ([[block, pick.block], [thread, pick.thread]])) {
    if (field !== document.activeElement) field.value = String(value ?? "");
  }
  step.max = String(courseOf(pick.block ?? trace.follow).length);
  step.value = String((pick.step ?? -1) + 1);
  step.disabled = play.disabled = Number(step.max) < 2;
  const address = new URL(location.href);
  for (const key of KEYS) address.searchParams.delete(key);
  for (const [key, value] of Object.entries(pick)) address.searchParams.set(key, String(value));
  if (address.hash.includes("=")) address.hash = "";
  if (address.href !== location.href) history.replaceState(null, "", address);
  show(pick);
}

/**
 * What lies under the pointer in a figure.
 * @param {MouseEvent} event
 * @param {(typeof figures)[0]} figure
 * @returns {Picked | undefined}
 */
function pointedAt(event, figure) {
  const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(figure.svg.getScreenCTM()?.inverse());
  /** @type {(box: Box) => boolean} */
  const holds = ([, x, y, width, height]) => point.x >= x && point.x < x + width && point.y >= y && point.y < y + height;
  /** @type {(box: Box, columns: number) => number} */
  const column = ([, x, , width], columns) => Math.floor(((point.x - x) / width) * columns);
  const [bar, row, patch, stage] = [figure.threads.find(holds), figure.rows.find(holds), figure.patches.find(holds), figure.stages.find(holds)];
  if (bar) return { block: bar[0], thread: bar[5] + column(bar, bar[6]) };
  if (row) {
    const [array, , , , , first, count, block, step, , isSource] = row;
    const at = first + column(row, count);
    return array === null ? { block, step, thread: at } : { block, ...(isSource ? {} : { step }), array, cell: at };
  }
  if (patch) {
    const [array, , y, , height, first, columns, rows, stride] = patch;
    const stage = stageShown(figure, patch);
    return { ...(stage === undefined ? {} : { stage }), array, cell: first + Math.floor(((point.y - y) / height) * rows) * stride + column(patch, columns) };
  }
  if (stage) return { stage: stage[0] };
  // An array's name may stand before its shape, or before other names.
  const label = event.target instanceof SVGTextElement ? event.target.textContent?.match(/^[\w.]+(?=$|[[,ᵀ]| \[)/)?.[0] : undefined;
  const array = trace.arrays.findIndex(([name]) => name === label);
  return array < 0 ? undefined : { array };
}

/** @returns {void} */
function readForm() {
  /** @type {Picked} */
  const pick = {};
  const whole = (/** @type {HTMLInputElement} */ field) => Math.max(Math.floor(Number(field.value)), 0);
  if (block.value || thread.value || step.value !== "0") pick.block = block.value ? whole(block) : trace.follow;
  if (thread.value) pick.thread = whole(thread);
  if (step.value !== "0") pick.step = whole(step) - 1;
  keep(pick);
}

/** @returns {void} */
function togglePlay() {
  clearInterval(timer);
  play.textContent = timer ? "Play" : "Pause";
  timer = timer ? 0 : setInterval(() => {
    step.value = String((Number(step.value) % Number(step.max)) + 1);
    readForm();
  }, 800);
}

/** @returns {void} */
function readAddress() {
  // Links to older sites have the pick after a `#`.
  const given = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : location.search);
  /** @type {Picked} */
  const pick = Object.fromEntries(KEYS.filter((key) => /^\d+$/.test(given.get(key) ?? "")).map((key) => [key, Number(given.get(key))]));
  if (pick.thread !== undefined || pick.step !== undefined) pick.block ??= trace.follow;
  const isKnown = (pick.array ?? 0) < trace.arrays.length && (pick.stage ?? -1) < trace.stages.length;
  keep(isKnown && (pick.cell === undefined || pick.array !== undefined) ? pick : {});
}

play.after(all);
[block.max, thread.max] = [trace.grid - 1, trace.threads - 1].map(String);
form.addEventListener("input", readForm);
form.addEventListener("submit", (event) => event.preventDefault());
play.addEventListener("click", togglePlay);
all.addEventListener("click", () => {
  all.ariaPressed = String(all.ariaPressed !== "true");
  all.textContent = all.ariaPressed === "true" ? "Show less" : "Show all";
  show(kept);
});
for (const figure of figures) {
  figure.svg.addEventListener("mousemove", (event) => show(pointedAt(event, figure) ?? kept));
  figure.svg.addEventListener("mouseleave", () => show(kept));
  figure.svg.addEventListener("click", (event) => keep(pointedAt(event, figure) ?? {}));
}
const reachable = new Set();
for (const token of tokens) {
  const pick = { access: Number(token.dataset.access) };
  // The keyboard stops once at each access.
  if (!reachable.has(pick.access)) token.tabIndex = 0;
  reachable.add(pick.access);
  for (const type of ["mouseenter", "focus"]) token.addEventListener(type, () => show(pick));
  for (const type of ["mouseleave", "blur"]) token.addEventListener(type, () => show(kept));
  token.addEventListener("click", () => keep(pick));
  token.addEventListener("keydown", (event) => event.key === "Enter" && keep(pick));
}
addEventListener("hashchange", () => location.hash.includes("=") && readAddress());
readAddress();
