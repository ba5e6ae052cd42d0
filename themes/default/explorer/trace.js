// What the trace that the page carries holds for a pick.
/* global collect */
/* exported UNCERTAIN, UNPLACED, arrayOf, cellsOf, courseOf, exchangers, hitsOf, isShared, stageOf, threadsOf, trace */

/**
 * @typedef {[of: number, x: number, y: number, width: number, height: number, ...more: unknown[]]} Box
 * @typedef {[array: number, x: number, y: number, width: number, height: number, first: number,
 *   columns: number, rows: number, stride: number]} Patch  A block of cells in a figure.
 * @typedef {[block: number, x: number, y: number, width: number, height: number, first: number,
 *   count: number]} Threads  A circle, or a bar of several threads.
 * @typedef {[array: number, x: number, y: number, width: number, height: number, first: number, count: number,
 *   block: number, start: number, end: number, isSource: boolean]} Row  Cells as they stand from the step that writes
 *   them to the next that does. With null for the array, they are the registers of threads.
 * @typedef {[thread: number, count: number, byte: number, gap: number]} Run  Consecutive threads at evenly spaced bytes.
 * @typedef {[pattern: number, step: number, certainty: number, shift: number, count: number,
 *   gap: number]} Sweep  One pattern of runs at evenly spaced shifts.
 * @typedef {[stage: number, name: number, exchange?: number, pattern?: number]} Step  In a shuffle, also what the
 *   threads do, and which.
 * @typedef {object} Trace
 * @property {[name: string, space: string, cellBytes: number, pitches: number[]][]} arrays
 * @property {[array: number, op: string, file: number, line: number, accesses: number[], bytes: number][]} sites
 * @property {{id: string, patches: Patch[], threads: Threads[], rows: Row[], stages: Box[]}[]} figures
 * @property {number} follow  The block that is outlined.
 * @property {number} grid  How many blocks it has.
 * @property {number} threads
 * @property {boolean} whole  All that those blocks do which were run is known.
 * @property {{shared?: boolean, block?: number} | null} scope  How much of the trace is here.
 * @property {string[]} stages  Their titles.
 * @property {string[]} words  The names of steps, exchanges and files. The kernel's own file has none.
 * @property {Step[][]} courses
 * @property {number[]} blocks  The course of each block that was run.
 * @property {Run[][]} patterns
 * @property {Sweep[][]} programs
 * @property {[site: number, block: number, program: number, base: number][]} uses
 * @typedef {{block?: number, thread?: number, step?: number, stage?: number, access?: number, array?: number,
 *   cell?: number}} Picked
 * @typedef {{site: number, block: number, base: number, sweep: Sweep}} Hit
 */

const trace = /** @type {Trace} */ (JSON.parse(document.getElementById("trace")?.textContent ?? ""));
const [UNCERTAIN, UNPLACED] = [0, 2];

/** @type {(block: number) => Step[]} */
const courseOf = (block) => trace.courses[trace.blocks[block]] ?? [];
/** @type {(hit: Hit) => number} */
const arrayOf = (hit) => trace.sites[hit.site][0];
/** @type {(array: number) => boolean} */
const isShared = (array) => trace.arrays[array][1] === "shared";
/** @type {(hit: Hit) => number} */
const stageOf = (hit) => courseOf(hit.block)[hit.sweep[1]][0];

/**
 * A pattern's runs, or only one thread's part of them.
 * @param {number} pattern
 * @param {number} [only]
 * @returns {Run[]}
 */
function runsOf(pattern, only) {
  if (only === undefined) return trace.patterns[pattern];
  const own = trace.patterns[pattern].filter(([first, count]) => first <= only && only < first + count);
  return own.map(([first, , byte, gap]) => [only, 1, byte + (only - first) * gap, 0]);
}

/**
 * The sweeps of a pick, whichever cell it names.
 * @param {Picked} pick
 * @returns {Hit[]}
 */
function hitsOf(pick) {
  const hits = [];
  for (const [site, block, program, base] of trace.uses) {
    const [array, , , , accesses] = trace.sites[site];
    // Each block has its own shared memory, and a figure shows one.
    const wanted = pick.block ?? (isShared(array) ? trace.follow : block);
    if (block !== wanted || (pick.array ?? array) !== array || (pick.access !== undefined && !accesses.includes(pick.access))) continue;
    for (const sweep of trace.programs[program]) {
      const hit = { site, block, base, sweep };
      const isDue = (pick.step ?? sweep[1]) === sweep[1] && (pick.stage === undefined || pick.stage === stageOf(hit));
      if (isDue && runsOf(sweep[0], pick.thread).length) hits.push(hit);
    }
  }
  return hits;
}

/**
 * The cells that some sweeps of one array touch.
 * @param {Hit[]} hits
 * @param {Picked} pick
 * @returns {Spans}
 */
function cellsOf(hits, pick) {
  const [seen, footprints] = [new Set(), /** @type {Map<string, Spans>} */ (new Map())];
  return collect((add) => {
    for (const { site, base, sweep: [pattern, , certainty, shift, iterations, stride] } of hits) {
      const [array, , , , , bytes] = trace.sites[site];
      const [cell, kind] = [trace.arrays[array][2], `${pattern} ${bytes}`];
      if (certainty === UNPLACED || seen.size === seen.add(`${kind} ${base + shift} ${iterations} ${stride}`).size) continue;
      const footprint = footprints.get(kind) ?? collect((add) => {
        for (const [, count, byte, gap] of runsOf(pattern, pick.thread)) repeat(byte, byte + bytes, count, gap, add);
      });
      footprints.set(kind, footprint);
      for (const [start, end] of footprint) {
        repeat(base + shift + start, base + shift + end, iterations, stride, (from, to) => add(Math.floor(from / cell), Math.ceil(to / cell)));
      }
    }
  });
}

/**
 * Adds `count` copies of a stretch, each `gap` further on; as one, where they touch.
 * @param {number} start
 * @param {number} end
 * @param {number} count
 * @param {number} gap
 * @param {(start: number, end: number) => void} add
 * @returns {void}
 */
function repeat(start, end, count, gap, add) {
  const reach = (count - 1) * gap;
  if (Math.abs(gap) <= end - start) add(start + Math.min(reach, 0), end + Math.max(reach, 0));
  else for (let at = 0; at < count; at++) add(start + at * gap, end + at * gap);
}

/**
 * The threads of some sweeps, numbered through the whole grid. For a cell, only those that touch it.
 * @param {Hit[]} hits
 * @param {Picked} pick
 * @returns {Spans}
 */
function threadsOf(hits, pick) {
  const seen = new Set();
  return collect((add) => {
    for (const { site, block, base, sweep: [pattern, , certainty, shift, iterations, stride] } of hits) {
      if (pick.cell === undefined ? seen.size === seen.add(`${block} ${pattern}`).size : certainty === UNPLACED) continue;
      const [array, , , , , bytes] = trace.sites[site];
      for (const [first, count, byte, gap] of runsOf(pattern, pick.thread)) {
        const origin = block * trace.threads + first;
        if (pick.cell === undefined) add(origin, origin + count);
        for (let at = 0; pick.cell !== undefined && at < iterations; at++) {
          // A thread touches the cell if it starts between these two, counted from where the run does.
          const cellStart = pick.cell * trace.arrays[array][2] - (base + shift + at * stride + byte);
          const [low, high] = [cellStart - bytes + 1, cellStart + trace.arrays[array][2] - 1];
          const [from, to] = gap ? [Math.ceil((gap > 0 ? low : high) / gap), Math.floor((gap > 0 ? high : low) / gap)] : [0, low <= 0 && high >= 0 ? count : -1];
          if (Math.max(from, 0) <= Math.min(to, count - 1)) add(origin + Math.max(from, 0), origin + Math.min(to + 1, count));
        }
      }
    }
  });
}

/**
 * The threads that take part in a pick's step, if that is a shuffle.
 * @param {Picked} pick
 * @returns {Spans}
 */
function exchangers({ block = trace.follow, step = -1, thread }) {
  const pattern = courseOf(block)[step]?.[3];
  const runs = pattern === undefined ? [] : runsOf(pattern, thread);
  return collect((add) => runs.forEach(([first, count]) => add(block * trace.threads + first, block * trace.threads + first + count)));
}
