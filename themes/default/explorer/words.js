// Answers a pick in words.
/* global UNCERTAIN, UNPLACED, arrayOf, cellsOf, collect, courseOf, exchangers, figures, hitsOf, groups, isShared, light, setOf, sizeOf, threadsOf, trace, union, within */
/* exported all, form, show */

const form = /** @type {HTMLFormElement} */ (document.querySelector("form#explorer"));
const said = /** @type {HTMLOutputElement} */ (form.elements.namedItem("said"));
const invitation = said.value;
const all = Object.assign(document.createElement("button"), { type: "button", textContent: "Show all", ariaPressed: "false" });
/** So many stretches are listed in a short answer. */
const MOST_LISTED = 4;
/** A stage's title leaves room for the answer after it. */
const LONGEST_TITLE = 40;
const titles = trace.stages.map((title) => (title.length > LONGEST_TITLE ? `${title.slice(0, LONGEST_TITLE).replace(/ \S*$/, "")} …` : title));
let [shown, isAbridged] = ["", false];

/**
 * "0..7, 16". Dots stand for stretches that go on evenly; and in a short answer, for any that are too many.
 * @param {Spans} spans
 * @returns {string}
 */
function ranges(spans) {
  const text = (/** @type {number[]} */ [start, end]) => (end - start > 1 ? `${start}..${end - 1}` : `${start}`);
  if (spans.length <= MOST_LISTED) return spans.map(text).join(", ");
  const [first, second, last] = [spans[0], spans[1], spans[spans.length - 1]];
  const isEven = spans.every((own, at) => own.every((end, side) => end === first[side] + at * (second[0] - first[0])));
  if (!isEven && all.ariaPressed === "true") return spans.map(text).join(", ");
  isAbridged ||= !isEven;
  return `${text(first)}, ${text(second)}, ${isEven ? "…" : `(${spans.length - 3} more)`}, ${text(last)}`;
}

/** @type {(noun: string, spans: Spans) => string} */
const named = (noun, spans) => `${noun}${sizeOf(spans) > 1 ? "s" : ""} ${ranges(spans)}`;

/**
 * "C[0..7][144..151]"; or how many of those, where the cells are not all of them.
 * @param {number} array
 * @param {Spans} cells
 * @returns {string}
 */
function subscripted(array, cells) {
  const [name, , , pitches] = trace.arrays[array];
  let rest = cells;
  const along = pitches.map((pitch) => {
    const outer = rest;
    rest = collect((add) => {
      for (const [start, end] of outer) {
        const from = start - Math.floor(start / pitch) * pitch;
        add(from, Math.min(from + end - start, pitch));
        if (from + end - start > pitch) add(0, Math.min(from + end - start - pitch, pitch));
      }
    });
    return collect((add) => outer.forEach(([start, end]) => add(Math.floor(start / pitch), Math.ceil(end / pitch))));
  });
  const isAll = along.reduce((count, indices) => count * sizeOf(indices), 1) === sizeOf(cells);
  return `${isAll ? "" : `${sizeOf(cells)} of `}${name}${along.map((indices) => `[${ranges(indices)}]`).join("")}`;
}

/**
 * "line 4", or "lines 4, 9 and tile.cuh:12".
 * @param {Hit[]} hits
 * @returns {string}
 */
function lines(hits) {
  const sites = [...new Set(hits.map((hit) => trace.sites[hit.site]))];
  return groups(sites, (site) => site[2]).map((own) => {
    const [file, numbers] = [trace.words[own[0][2]], setOf(own.map((site) => site[3]))];
    return file ? `${file}:${ranges(numbers)}` : named("line", numbers);
  }).join(" and ");
}

/** @type {(hit: Hit) => string} */
const deedOf = (hit) => `${trace.sites[hit.site][1]} ${hit.sweep[2]} ${arrayOf(hit)}`;

/**
 * @param {Hit} hit
 * @param {boolean} [isPlural]
 * @returns {string}
 */
function verb(hit, isPlural) {
  const plain = trace.sites[hit.site][1].replace("atomic", "update");
  return hit.sweep[2] === UNCERTAIN ? `may ${plain}` : isPlural ? plain : `${plain}s`;
}

/**
 * "threads 0..31 of blocks 0, 2".
 * @param {Spans} threads  Numbered through the whole grid.
 * @returns {string}
 */
function crew(threads) {
  const blocks = trace.blocks.map((_, block) => ({ block, own: within(threads, block * trace.threads, trace.threads) }));
  const alike = groups(blocks.filter(({ own }) => own.length), ({ own }) => String(own));
  return alike.map((group) => `${named("thread", group[0].own)} of ${named("block", setOf(group.map((own) => own.block)))}`).join(", ");
}

/**
 * Why the page may not know all that a pick does; empty if it does.
 * @param {Picked} pick
 * @returns {string}
 */
function doubts(pick) {
  const [scope, run] = [trace.scope, trace.blocks.length];
  if (!scope) return "The trace is too large to be explored.";
  const hasAllBlocks = pick.block === undefined && (pick.array === undefined || !isShared(pick.array));
  return [
    hasAllBlocks && run < trace.grid && `Only the first ${run} of ${trace.grid} blocks ${run > 1 ? "were" : "was"} run.`,
    scope.block !== undefined && pick.block !== scope.block && `Only block ${scope.block} can be explored.`,
    !scope.shared && (pick.array === undefined || isShared(pick.array)) && "Shared memory is too busy to be explored.",
    !trace.whole && "Not all of the run was traced.",
  ].filter(Boolean).join(" ");
}

/**
 * "Step 3 of 9, in stage 1 (The row's mean), gap = 16: ".
 * @param {Picked} pick
 * @returns {string}
 */
function moment({ block = trace.follow, step }) {
  const course = courseOf(block);
  if (step === undefined || !course[step]) return "";
  const [stage, name] = course[step];
  const inStage = trace.stages.length > 1 && stage >= 0 && `in stage ${stage + 1} (${titles[stage]})`;
  return `${[`Step ${step + 1} of ${course.length}`, inStage, trace.words[name]].filter(Boolean).join(", ")}: `;
}

/**
 * Lights who touches a cell, and all else that a lone such thread does.
 * @param {Picked} pick
 * @param {number} array
 * @param {number} cell
 * @returns {string[]}
 */
function showCell(pick, array, cell) {
  const hits = hitsOf(pick);
  const touching = hits.filter((hit) => threadsOf([hit], pick).length);
  const says = groups(touching, (hit) => `${deedOf(hit)} ${lines([hit])}`).map((alike) => {
    const threads = threadsOf(alike, pick);
    return `${crew(threads)} ${verb(alike[0], sizeOf(threads) > 1)} it at ${lines(alike)}`;
  });
  const unplaced = hits.filter((hit) => hit.sweep[2] === UNPLACED);
  if (unplaced.length) says.push(`it may be touched at ${lines(unplaced)}, where the place is not known`);
  const threads = threadsOf(touching, pick);
  if (sizeOf(threads) === 1) showDeeds({ step: pick.step, stage: pick.stage, block: touching[0].block, thread: threads[0][0] % trace.threads });
  else light(touching, pick, new Map([[array, setOf([cell])]]));
  const none = doubts(pick) ? "no access is known" : (pick.step ?? pick.stage) !== undefined ? `not touched in this ${pick.step === undefined ? "stage" : "step"}` : pick.block === undefined ? "untouched" : `not touched by block ${pick.block}`;
  return [`${subscripted(array, setOf([cell]))}: ${says[0] ?? none}`, ...says.slice(1)];
}

/**
 * Lights what a thread, a block, a step, a stage or an access does.
 * @param {Picked} pick
 * @returns {string[]}
 */
function showDeeds(pick) {
  const hits = hitsOf(pick);
  const deeds = groups(hits, deedOf).map((alike) => ({ alike, array: arrayOf(alike[0]), cells: cellsOf(alike, pick) }));
  light(hits, pick, new Map(groups(deeds, (deed) => deed.array).map((own) => [own[0].array, union(own.map((deed) => deed.cells))])));
  const says = deeds.map(({ alike, array, cells }) => {
    const what = cells.length ? subscripted(array, cells) : `${trace.arrays[array][0]} at a place that is not known,`;
    const copy = isShared(array) && pick.block === undefined && trace.grid > 1 ? ` of block ${trace.follow}` : "";
    return `${verb(alike[0])} ${what}${copy} at ${lines(alike)}`;
  });
  const exchange = trace.words[courseOf(pick.block ?? trace.follow)[pick.step ?? -1]?.[2] ?? 0];
  if (exchange && exchangers(pick).length) {
    const isOne = sizeOf(exchangers(pick)) === 1;
    return [`${crew(exchangers(pick))} ${isOne ? exchange.replace(" ", "s ") : exchange}`];
  }
  if (exchange) return [`Thread ${pick.thread} of block ${pick.block} takes no value from another`];
  const stage = pick.stage === undefined ? undefined : `Stage ${pick.stage + 1} (${titles[pick.stage]})`;
  const whole = pick.block !== undefined ? `Block ${pick.block}` : (stage ?? (pick.access === undefined ? "The kernel" : "This"));
  const who = pick.thread === undefined ? whole : `Thread ${pick.thread} of block ${pick.block}`;
  return [`${who} ${says[0] ?? (doubts(pick) ? "has no access that is known" : "touches no array")}`, ...says.slice(1)];
}

/**
 * @param {Picked} pick
 * @returns {string}
 */
function answer(pick) {
  const { block = 0, thread = 0, array, cell } = pick;
  const refusal = [
    !Object.keys(pick).length && `${invitation} ${doubts({ block: trace.follow })}`,
    block >= trace.grid && `The example has no block ${block}: its last is ${trace.grid - 1}.`,
    block >= trace.blocks.length && `Block ${block} was not run. ${doubts({})}`,
    thread >= trace.threads && `A block has no thread ${thread}: its last is ${trace.threads - 1}.`,
  ].find(Boolean);
  if (refusal) {
    light([], {}, new Map());
    return refusal;
  }
  const says = array !== undefined && cell !== undefined ? showCell(pick, array, cell) : showDeeds(pick);
  const other = figures.flatMap((figure) => (figure.svg.closest("details:not([open])") ? [] : figure.rows)).find((row) => row[7] !== (pick.block ?? row[7]));
  const gap = all.ariaPressed === "true" ? "\n" : " ";
  return `${moment(pick)}${says.join(`;${gap}`)}.${gap}${doubts(pick)}${other ? ` The figure of steps shows block ${other[7]}.` : ""}`;
}

/**
 * @param {Picked} pick
 * @returns {void}
 */
function show(pick) {
  const wanted = JSON.stringify([pick, all.ariaPressed]);
  if (wanted === shown) return;
  [shown, isAbridged] = [wanted, false];
  said.value = answer(pick).trim();
  const isWhole = all.ariaPressed !== "true" && !isAbridged && said.scrollHeight <= said.clientHeight + 1;
  // It keeps its room, so that nothing moves under the pointer.
  all.style.visibility = isWhole ? "hidden" : "";
}
