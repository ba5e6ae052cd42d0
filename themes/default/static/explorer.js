// Makes a kernel's figures answer to pointing: at a thread, at a cell, or at an access in the code.
(() => {
  /**
   * @typedef {[array: number, x: number, y: number, width: number, height: number, first: number,
   *   columns: number, rows: number, stride: number]} Patch  A block of cells in a figure.
   * @typedef {[block: number, x: number, y: number, width: number, height: number, first: number,
   *   count: number]} Threads  A circle, or a bar of several threads.
   * @typedef {[thread: number, count: number, byte: number, gap: number]} Run  Consecutive threads at evenly spaced bytes.
   * @typedef {[pattern: number, stage: number, certainty: number, shift: number, count: number,
   *   gap: number]} Sweep  One pattern of runs at evenly spaced shifts.
   * @typedef {object} Trace
   * @property {[name: string, space: string, cellBytes: number, pitches: number[]][]} arrays
   * @property {[array: number, op: string, line: number, access: number, bytes: number][]} sites
   * @property {{patches: Patch[], threads: Threads[]}[]} figures
   * @property {[block: number, thread: number]} follow
   * @property {number} blocks
   * @property {number} threads
   * @property {string[]} stages  What each step is called.
   * @property {string} scope  Says so where only a part of the trace is here.
   * @property {Run[][]} patterns
   * @property {Sweep[][]} programs
   * @property {[site: number, block: number, program: number, base: number][]} uses
   * @typedef {{block?: number, thread?: number, step?: number, access?: number, array?: number, cell?: number}} Pick
   * @typedef {{site: number, certainty: number, cells: Set<number>, threads: Set<number>}} Found
   *   What a site does. A thread is numbered through the whole grid.
   */

  const form = document.querySelector("form#explorer");
  const carried = document.getElementById("trace")?.textContent;
  if (!(form instanceof HTMLFormElement) || !carried) return;
  const trace = /** @type {Trace} */ (JSON.parse(carried));
  const [block, thread, step, play, said] = ["block", "thread", "step", "play", "said"].map(
    (name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name)),
  );
  const figures = /** @type {SVGSVGElement[]} */ ([...document.querySelectorAll(".figures svg.scene")]);
  const accesses = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-access]")]);
  const KEYS = /** @type {const} */ (["block", "thread", "step", "access", "array", "cell"]);
  const [UNCERTAIN, UNPLACED] = [0, 2];
  /** So many items are listed in an answer, and so many lit pieces are outlined. */
  const [MOST_LISTED, MOST_OUTLINED] = [8, 64];
  const invitation = `${said.value} ${trace.scope}`;
  /** @type {Pick} */
  let kept = {};
  let timer = 0;

  /**
   * @param {Pick} pick
   * @returns {Found[]}
   */
  function find(pick) {
    /** @type {Map<string, Found>} */
    const found = new Map();
    for (const [site, ownBlock, program, base] of trace.uses) {
      const [array, , , access, bytes] = trace.sites[site];
      const [, space, cellBytes] = trace.arrays[array];
      const isOtherCopy = space === "shared" && ownBlock !== (pick.block ?? trace.follow[0]);
      const constraints = [[pick.block, ownBlock], [pick.access, access], [pick.array, array]];
      if (isOtherCopy || constraints.some(([wanted, own]) => wanted !== undefined && wanted !== own)) continue;
      for (const [pattern, stage, certainty, shift, iterations, stride] of trace.programs[program]) {
        if ((pick.step ?? stage) !== stage || (certainty === UNPLACED && pick.cell !== undefined)) continue;
        const key = `${site} ${certainty}`;
        const own = found.get(key) ?? { site, certainty, cells: new Set(), threads: new Set() };
        for (const [first, count, byte, gap] of trace.patterns[pattern]) {
          const last = Math.min(first + count - 1, pick.thread ?? Infinity);
          for (let who = Math.max(first, pick.thread ?? 0); who <= last; who++) {
            for (let iteration = 0; iteration < iterations; iteration++) {
              const start = base + shift + iteration * stride + byte + (who - first) * gap;
              const [low, high] = [Math.floor(start / cellBytes), Math.floor((start + bytes - 1) / cellBytes)];
              if (pick.cell !== undefined && (pick.cell < low || pick.cell > high)) continue;
              own.threads.add(ownBlock * trace.threads + who);
              for (let cell = low; cell <= high && certainty !== UNPLACED; cell++) own.cells.add(cell);
            }
          }
        }
        if (own.threads.size) found.set(key, own);
      }
    }
    return [...found.values()];
  }

  /**
   * The stretches of consecutive numbers below `count` that pass a test, each as its start and its length.
   * @param {number} count
   * @param {(at: number) => boolean} isLit
   * @returns {number[][]}
   */
  function stretches(count, isLit) {
    /** @type {number[][]} */
    const all = [];
    for (let at = 0; at < count; at++) {
      if (!isLit(at)) continue;
      const last = all.at(-1);
      if (last && last[0] + last[1] === at) last[1]++;
      else all.push([at, 1]);
    }
    return all;
  }

  /**
   * @param {Found[]} found
   * @returns {void}
   */
  function light(found) {
    const cells = trace.arrays.map((_, array) => new Set(found.flatMap((own) => (trace.sites[own.site][0] === array ? [...own.cells] : []))));
    const busy = new Set(found.flatMap((own) => [...own.threads]));
    figures.forEach((svg, at) => {
      /** @type {string[]} */
      const pieces = [];
      /** @type {(x: number, y: number, width: number, height: number) => number} */
      const add = (x, y, width, height) => pieces.push(`M${x} ${y}h${width}v${height}h${-width}z`);
      for (const [array, x, y, width, height, first, columns, rows, stride] of trace.figures[at].patches) {
        const [w, h] = [width / columns, height / rows];
        for (let row = 0; row < rows && cells[array].size; row++) {
          const lit = stretches(columns, (column) => cells[array].has(first + row * stride + column));
          for (const [column, count] of lit) add(x + column * w, y + row * h, count * w, h);
        }
      }
      for (const [ownBlock, x, y, width, height, first, count] of trace.figures[at].threads) {
        const lit = stretches(count, (who) => busy.has(ownBlock * trace.threads + first + who));
        for (const [who, many] of lit) add(x + (who * width) / count, y, (many * width) / count, height);
      }
      const overlay = svg.querySelector(".lit") ?? svg.appendChild(document.createElementNS(svg.namespaceURI, "path"));
      overlay.setAttribute("class", pieces.length > MOST_OUTLINED ? "lit many" : "lit");
      overlay.setAttribute("d", pieces.join(""));
    });
    const marked = new Set(found.map((own) => String(trace.sites[own.site][3])));
    for (const token of accesses) token.classList.toggle("lit", marked.has(token.dataset.access ?? ""));
  }

  /**
   * "0..7, 16", with dots where there are many stretches.
   * @param {Set<number>} numbers
   * @returns {string}
   */
  function ranges(numbers) {
    const sorted = [...numbers].sort((a, b) => a - b);
    const [starts, ends] = [-1, 1].map((by) => sorted.filter((number) => !numbers.has(number + by)));
    const parts = starts.map((start, at) => (start === ends[at] ? `${start}` : `${start}..${ends[at]}`));
    return (parts.length > 4 ? [parts[0], parts[1], "…", parts.at(-1)] : parts).join(", ");
  }

  /**
   * "C[0..7][144..151]"; or how many of those, where the cells are not all of them.
   * @param {number} array
   * @param {Set<number>} cells
   * @returns {string}
   */
  function subscripted(array, cells) {
    const [name, , , pitches] = trace.arrays[array];
    const along = pitches.map(() => new Set());
    for (const cell of cells) {
      let rest = cell;
      pitches.forEach((pitch, axis) => {
        along[axis].add(Math.floor(rest / pitch));
        rest -= Math.floor(rest / pitch) * pitch;
      });
    }
    const isAll = along.reduce((count, indices) => count * indices.size, 1) === cells.size;
    return `${isAll ? "" : `${cells.size} of `}${name}${along.map((indices) => `[${ranges(indices)}]`).join("")}`;
  }

  /**
   * @param {string[]} items
   * @returns {string}
   */
  function brief(items) {
    const distinct = [...new Set(items)];
    const more = distinct.length > MOST_LISTED ? `; and ${distinct.length - MOST_LISTED} more` : "";
    return distinct.slice(0, MOST_LISTED).join("; ") + more;
  }

  /**
   * @param {Found} found
   * @returns {string}
   */
  function verb({ site, certainty }) {
    const plain = trace.sites[site][1].replace("atomic", "update");
    return certainty === UNCERTAIN ? `may ${plain}` : `${plain}s`;
  }

  /**
   * What is done to each array in each way, with the sites that do it taken together.
   * @param {Found[]} found
   * @returns {string[]}
   */
  function deeds(found) {
    const keyOf = (/** @type {Found} */ own) => `${trace.sites[own.site].slice(0, 2)} ${own.certainty}`;
    return [...new Set(found.map(keyOf))].map((key) => {
      const alike = found.filter((own) => keyOf(own) === key);
      const [array, lines] = [trace.sites[alike[0].site][0], new Set(alike.map((own) => trace.sites[own.site][2]))];
      const cells = new Set(alike.flatMap((own) => [...own.cells]));
      const what = cells.size ? subscripted(array, cells) : `${trace.arrays[array][0]} at a place that is not known,`;
      return `${verb(alike[0])} ${what} at line${lines.size > 1 ? "s" : ""} ${ranges(lines)}`;
    });
  }

  /**
   * @param {Pick} pick
   * @returns {void}
   */
  function show(pick) {
    const found = Object.keys(pick).length ? find(pick) : [];
    /** @type {(who: number) => number[]} */
    const split = (who) => [Math.floor(who / trace.threads), who % trace.threads];
    if (pick.array !== undefined && trace.arrays[pick.array]) {
      const says = found.flatMap((own) =>
        [...own.threads].map(split).map(([ownBlock, who]) => `thread ${who} of block ${ownBlock} ${verb(own)} it at line ${trace.sites[own.site][2]}`),
      );
      said.value = `${subscripted(pick.array, new Set([pick.cell ?? 0]))}: ${brief(says) || trace.scope || "untouched"}`;
      const [only, ...others] = new Set(found.flatMap((own) => [...own.threads]));
      light(only === undefined || others.length ? found : find({ block: split(only)[0], thread: split(only)[1] }));
      return;
    }
    const stage = trace.stages[pick.step ?? -1];
    const when = pick.step === undefined ? "" : `Step ${pick.step + 1} of ${trace.stages.length}${stage ? ` (${stage})` : ""}: `;
    const whole = pick.block === undefined ? "This" : `Block ${pick.block}`;
    const who = pick.thread === undefined ? whole : `Thread ${pick.thread} of block ${pick.block}`;
    said.value = Object.keys(pick).length ? `${when}${who} ${brief(deeds(found)) || "touches no array"}. ${trace.scope}` : invitation;
    light(found);
  }

  /**
   * Shows a pick until another is kept, and puts it in the page's address.
   * @param {Pick} pick
   * @returns {void}
   */
  function keep(pick) {
    kept = pick;
    // What is being typed is left alone.
    for (const [field, value] of /** @type {const} */ ([[block, pick.block], [thread, pick.thread]])) {
      if (field !== document.activeElement) field.value = String(value ?? "");
    }
    step.value = String((pick.step ?? -1) + 1);
    const flags = [["block", pick.block], ["thread", pick.thread]].filter((flag) => flag[1] !== undefined);
    for (const svg of figures) svg.dataset.flags = flags.map(([name, value]) => ` --follow-${name} ${value}`).join("");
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
    const bar = trace.figures[at].threads.find(([, x, y, width, height]) => isIn(x, y, width, height));
    if (bar) return { block: bar[0], thread: bar[5] + Math.floor(((point.x - bar[1]) / bar[3]) * bar[6]) };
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
    if (block.value || thread.value || isStepping) pick.block = block.value ? Number(block.value) : trace.follow[0];
    if (thread.value) pick.thread = Number(thread.value);
    if (isStepping) pick.step = Number(step.value) - 1;
    keep(pick);
  }

  /** @returns {void} */
  function togglePlay() {
    clearInterval(timer);
    play.textContent = timer ? "Play" : "Pause";
    timer = timer ? 0 : setInterval(() => {
      step.value = String((Number(step.value) % trace.stages.length) + 1);
      readForm();
    }, 800);
  }

  /** @returns {void} */
  function readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    keep(Object.fromEntries(KEYS.filter((key) => given.has(key)).map((key) => [key, Number(given.get(key))])));
  }

  [block.max, thread.max, step.max] = [trace.blocks - 1, trace.threads - 1, trace.stages.length].map(String);
  step.disabled = play.disabled = trace.stages.length < 2;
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
  // A link to a heading leaves the selection as it is.
  addEventListener("hashchange", () => location.hash.includes("=") && readAddress());
  readAddress();
})();
