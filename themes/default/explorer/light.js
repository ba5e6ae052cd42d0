// Lights a pick up in the figures and in the code.
/* global arrayOf, cellsOf, courseOf, exchangers, isShared, setOf, stageOf, threadsOf, trace, union, within */
/* exported figures, light, stageShown, tokens */

const figures = trace.figures.flatMap((figure) => {
  const svg = document.querySelector(`#${figure.id} svg.scene`);
  return svg instanceof SVGSVGElement ? [{ svg, ...figure }] : [];
});
const tokens = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-access]")]);
/** So many lit pieces are outlined. */
const MOST_OUTLINED = 64;

/**
 * Whether an access meets a row's cells as the row has them.
 * @param {Row} row
 * @param {Hit} hit
 * @returns {boolean}
 */
function isOnRow([array, , , , , , , block, start, end, isSource], hit) {
  const now = hit.sweep[1];
  if (arrayOf(hit) !== array || hit.block !== block) return false;
  if (trace.sites[hit.site][1] !== "read") return !isSource && (now === start || (now > start && now < end));
  // A barrier may stand between the reads of a source and the row that they make.
  return now <= end && (isSource ? now >= start - 1 || !isShared(array) : now > start);
}

/**
 * The stage whose cells a patch shows: that of its panel, or of the box beside it.
 * @param {(typeof figures)[0]} figure
 * @param {Patch} patch
 * @returns {number | undefined}
 */
function stageShown(figure, [, , y, , height]) {
  const beside = figure.stages.find(([, , top, , tall]) => top <= y + height / 2 && y + height / 2 < top + tall);
  return figure.id.startsWith("panel-") ? Number(figure.id.slice("panel-".length)) - 1 : beside?.[0];
}

/**
 * @param {Hit[]} hits
 * @param {Picked} pick
 * @param {Map<number, Spans>} cells  By array.
 * @returns {void}
 */
function light(hits, pick, cells) {
  const busy = union([threadsOf(hits, pick), exchangers(pick)]);
  const stages = new Set(hits.map(stageOf)).add(pick.stage ?? courseOf(pick.block ?? trace.follow)[pick.step ?? -1]?.[0]);
  /** @type {(own: Hit[]) => Spans} */
  const touched = (own) => (pick.cell === undefined ? cellsOf(own, pick) : setOf(own.length ? [pick.cell] : []));
  const byStage = /** @type {Map<string, Spans>} */ (new Map());
  /** @type {(array: number, stage?: number) => Spans} */
  const cellsIn = (array, stage) => {
    if (stage === undefined) return cells.get(array) ?? [];
    const own = byStage.get(`${array} ${stage}`) ?? touched(hits.filter((hit) => arrayOf(hit) === array && stageOf(hit) === stage));
    byStage.set(`${array} ${stage}`, own);
    return own;
  };
  for (const figure of figures) {
    /** @type {string[]} */
    const pieces = [];
    /** @type {(x: number, y: number, width: number, height: number) => string} */
    const box = (x, y, width, height) => `M${x} ${y}h${width}v${height}h${-width}z`;
    /** @type {(lit: Spans, x: number, y: number, each: number, height: number) => void} */
    const add = (lit, x, y, each, height) => lit.forEach(([start, end]) => pieces.push(box(x + start * each, y, (end - start) * each, height)));
    for (const patch of figure.patches.filter(([array]) => cells.has(array))) {
      const [array, x, y, width, height, first, columns, rows, stride] = patch;
      const own = cellsIn(array, stageShown(figure, patch));
      for (let row = 0; row < rows; row++) {
        add(within(own, first + row * stride, columns), x, y + (row * height) / rows, width / columns, height / rows);
      }
    }
    for (const [block, x, y, width, height, first, count] of figure.threads) {
      add(within(busy, block * trace.threads + first, count), x, y, width / count, height);
    }
    for (const row of figure.rows) {
      const [array, x, y, width, height, first, count, block, start, , isSource] = row;
      const isDue = pick.step === undefined ? pick.thread !== undefined : pick.step === start && !isSource;
      const lanes = isDue ? within(busy, block * trace.threads, trace.threads) : [];
      add(within(array === null ? lanes : touched(hits.filter((hit) => isOnRow(row, hit))), first, count), x, y, width / count, height);
    }
    const boxes = figure.stages.filter(([stage]) => stages.has(stage)).map(([, x, y, width, height]) => box(x, y, width, height));
    const drawn = figure.svg.querySelectorAll(".lit");
    [["lit stages", boxes], [pieces.length > MOST_OUTLINED ? "lit many" : "lit", pieces]].forEach(([kind, parts], at) => {
      const overlay = drawn[at] ?? figure.svg.appendChild(document.createElementNS(figure.svg.namespaceURI, "path"));
      overlay.setAttribute("class", String(kind));
      overlay.setAttribute("d", [...parts].join(""));
    });
  }
  const marked = new Set([...new Set(hits.map((hit) => hit.site))].flatMap((site) => trace.sites[site][4]));
  for (const token of tokens) token.classList.toggle("lit", marked.has(Number(token.dataset.access)));
  trace.stages.forEach((_, stage) => document.getElementById(`stage-${stage + 1}`)?.classList.toggle("lit", stages.has(stage)));
}
