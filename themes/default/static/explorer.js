// Makes a kernel's figures answer to pointing: at a thread, at a cell, or at an access in the code.
(() => {
  /**
   * @typedef {[array: number, x: number, y: number, width: number, height: number, first: number,
   *   columns: number, rows: number, stride: number]} Patch  A block of cells in a figure.
   * @typedef {[site: number, block: number, step: number, thread: number, count: number, cell: number,
   *   gap: number]} Run  Consecutive threads that touch evenly spaced cells.
   * @typedef {object} Trace
   * @property {[name: string, space: string][]} arrays
   * @property {[array: number, op: string, line: number, access: number, cells: number][]} sites
   * @property {{patches: Patch[], threads: [block: number, thread: number, x: number, y: number][]}[]} figures
   * @property {[block: number, thread: number]} follow
   * @property {number} blocks
   * @property {number} threads
   * @property {number} frames
   * @property {string} scope  Says so where only a part of the trace is here.
   * @typedef {{block?: number, thread?: number, step?: number, access?: number, array?: number, cell?: number}} Pick
   * @typedef {{site: number, block: number, thread: number, cell: number}} Touch
   */

  const form = document.querySelector("form#explorer");
  const carried = document.getElementById("trace")?.textContent;
  if (!(form instanceof HTMLFormElement) || !carried) return;
  const [trace, runs] = /** @type {[Trace, Run[]]} */ (JSON.parse(carried));
  const [block, thread, step, play, said] = ["block", "thread", "step", "play", "said"].map(
    (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name)),
  );
  const figures = /** @type {SVGSVGElement[]} */ ([...document.querySelectorAll(".figures svg.scene")]);
  const accesses = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-access]")]);
  const KEYS = /** @type {const} */ (["block", "thread", "step", "access", "array", "cell"]);
  const invitation = `${said.value} ${trace.scope}`;
  /** @type {Pick} */
  let kept = {};
  let timer = 0;

  /**
   * @param {Pick} pick
   * @returns {Touch[]}
   */
  function touches(pick) {
    /** @type {Touch[]} */
    const found = [];
    for (const [site, runBlock, runStep, first, count, start, gap] of runs) {
      const [array, , , access, size] = trace.sites[site];
      const isOtherCopy = trace.arrays[array][1] === "shared" && runBlock !== (pick.block ?? trace.follow[0]);
      const differs = [[pick.block, runBlock], [pick.step, runStep], [pick.access, access], [pick.array, array]];
      if (isOtherCopy || differs.some(([wanted, own]) => wanted !== undefined && wanted !== own)) continue;
      for (let at = 0; at < count; at++) {
        const cell = start + at * gap;
        const holdsCell = pick.cell === undefined || (pick.cell >= cell && pick.cell < cell + size);
        if (holdsCell && (pick.thread ?? first + at) === first + at) {
          found.push({ site, block: runBlock, thread: first + at, cell });
        }
      }
    }
    return found;
  }

  /**
   * @param {Touch[]} lit
   * @returns {void}
   */
  function light(lit) {
    const cells = trace.arrays.map(() => new Set());
    for (const { site, cell } of lit) {
      for (let at = 0; at < trace.sites[site][4]; at++) cells[trace.sites[site][0]].add(cell + at);
    }
    const busy = new Set(lit.map((touch) => `${touch.block} ${touch.thread}`));
    figures.forEach((svg, at) => {
      let path = "";
      for (const [array, x, y, width, height, first, columns, rows, stride] of trace.figures[at].patches) {
        const [w, h] = [width / columns, height / rows];
        for (const cell of cells[array]) {
          const row = Math.floor((cell - first) / stride);
          const column = cell - first - row * stride;
          if (row >= 0 && row < rows && column < columns) path += `M${x + column * w} ${y + row * h}h${w}v${h}h${-w}z`;
        }
      }
      for (const [ownBlock, ownThread, x, y] of trace.figures[at].threads) {
        if (busy.has(`${ownBlock} ${ownThread}`)) path += `M${x - 1} ${y + 10}a11 11 0 0 0 22 0a11 11 0 0 0 -22 0z`;
      }
      const overlay = svg.querySelector(".lit") ?? svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      overlay.setAttribute("class", "lit");
      overlay.setAttribute("d", path);
    });
    const marked = new Set(lit.map((touch) => String(trace.sites[touch.site][3])));
    for (const token of accesses) token.classList.toggle("lit", marked.has(token.dataset.access ?? ""));
  }

  /**
   * @param {string[]} items
   * @returns {string}
   */
  function brief(items) {
    const distinct = [...new Set(items)];
    return distinct.slice(0, 5).join("; ") + (distinct.length > 5 ? `; and ${distinct.length - 5} more` : "");
  }

  /**
   * @param {Pick} pick
   * @returns {void}
   */
  function show(pick) {
    const found = Object.keys(pick).length ? touches(pick) : [];
    /** @type {(touch: Touch) => string} */
    const verb = ({ site }) => trace.sites[site][1].replace("atomic", "update") + "s";
    /** @type {(touch: Touch) => string} */
    const line = ({ site }) => `line ${trace.sites[site][2]}`;
    if (pick.array !== undefined) {
      const who = found.map((touch) => `thread ${touch.thread} of block ${touch.block} ${verb(touch)} it at ${line(touch)}`);
      said.value = `${trace.arrays[pick.array]?.[0]}[${pick.cell}]: ${brief(who) || trace.scope || "untouched"}`;
      const isOneThread = found.length && found.every((touch) => touch.thread === found[0].thread && touch.block === found[0].block);
      light(isOneThread ? touches({ block: found[0].block, thread: found[0].thread }) : found);
      return;
    }
    /** @type {(touch: Touch) => string} */
    const what = (touch) => {
      const index = pick.thread === undefined ? "" : `[${touch.cell}]`;
      return `${verb(touch)} ${trace.arrays[trace.sites[touch.site][0]][0]}${index} at ${line(touch)}`;
    };
    const when = pick.step === undefined ? "" : `Step ${pick.step + 1} of ${trace.frames}: `;
    const whole = pick.block === undefined ? "This" : `Block ${pick.block}`;
    const who = pick.thread === undefined ? whole : `Thread ${pick.thread} of block ${pick.block}`;
    const does = brief(found.map(what)) || `touches nothing that can be placed. ${trace.scope}`;
    said.value = Object.keys(pick).length ? `${when}${who} ${does}` : invitation;
    light(found);
  }

  /**
   * Shows a pick until another is kept, and puts it in the page's address.
   * @param {Pick} pick
   * @returns {void}
   */
  function keep(pick) {
    kept = pick;
    block.value = String(pick.block ?? "");
    thread.value = String(pick.thread ?? "");
    step.value = String((pick.step ?? -1) + 1);
    const fragment = Object.entries(pick).map((pair) => pair.join("=")).join("&");
    if (fragment || location.hash.includes("=")) history.replaceState(null, "", `#${fragment}`);
    show(pick);
  }

  /**
   * What lies under the pointer in a figure.
   * @param {MouseEvent} event
   * @param {number} at
   * @returns {Pick | undefined}
   */
  function pointedAt(event, at) {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(figures[at].getScreenCTM()?.inverse());
    /** @type {(x: number, y: number, width: number, height: number) => boolean} */
    const isIn = (x, y, width, height) => point.x >= x && point.x < x + width && point.y >= y && point.y < y + height;
    const circle = trace.figures[at].threads.find(([, , x, y]) => isIn(x, y, 20, 20));
    if (circle) return { block: circle[0], thread: circle[1] };
    const patch = trace.figures[at].patches.find(([, x, y, width, height]) => isIn(x, y, width, height));
    if (!patch) return undefined;
    const [array, x, y, width, height, first, columns, rows, stride] = patch;
    const [column, row] = [((point.x - x) / width) * columns, ((point.y - y) / height) * rows].map(Math.floor);
    return { array, cell: first + row * stride + column };
  }

  /** @returns {void} */
  function readForm() {
    /** @type {Pick} */
    const pick = {};
    const isStepping = step.value !== "0";
    if (block.value || thread.value || isStepping) pick.block = block.value && !isStepping ? Number(block.value) : trace.follow[0];
    if (thread.value) pick.thread = Number(thread.value);
    if (isStepping) pick.step = Number(step.value) - 1;
    keep(pick);
  }

  /** @returns {void} */
  function togglePlay() {
    clearInterval(timer);
    play.textContent = timer ? "Play" : "Pause";
    timer = timer ? 0 : setInterval(() => {
      step.value = String((Number(step.value) % trace.frames) + 1);
      readForm();
    }, 800);
  }

  /** @returns {void} */
  function readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    keep(Object.fromEntries(KEYS.filter((key) => given.has(key)).map((key) => [key, Number(given.get(key))])));
  }

  [block.max, thread.max, step.max] = [trace.blocks - 1, trace.threads - 1, trace.frames].map(String);
  step.disabled = play.disabled = trace.frames < 2;
  form.addEventListener("input", readForm);
  form.addEventListener("submit", (event) => event.preventDefault());
  play.addEventListener("click", togglePlay);
  figures.forEach((svg, at) => {
    svg.addEventListener("mousemove", (event) => show(pointedAt(event, at) ?? kept));
    svg.addEventListener("mouseleave", () => show(kept));
    svg.addEventListener("click", (event) => keep(pointedAt(event, at) ?? {}));
  });
  const reachable = new Set();
  for (const token of accesses) {
    const pick = { access: Number(token.dataset.access) };
    // The keyboard stops once at each access.
    if (!reachable.has(pick.access)) token.tabIndex = 0;
    reachable.add(pick.access);
    for (const type of ["mouseenter", "focus"]) token.addEventListener(type, () => show(pick));
    for (const type of ["mouseleave", "blur"]) token.addEventListener(type, () => show(kept));
    token.addEventListener("click", () => keep(pick));
  }
  addEventListener("hashchange", readAddress);
  readAddress();
})();
