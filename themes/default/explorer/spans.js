// Sets of numbers. An access may touch millions of cells, but seldom in many stretches.
/* exported collect, groups, setOf, sizeOf, union, within */

/** @typedef {number[][]} Spans  Numbers, as rising stretches that do not touch: each its start and its end. */

/**
 * @param {(add: (start: number, end: number) => void) => void} fill  Adds stretches, in any order.
 * @returns {Spans}
 */
function collect(fill) {
  const [starts, ends] = /** @type {number[][]} */ ([[], []]);
  fill((start, end) => {
    const last = starts.length - 1;
    if (start >= starts[last] && start <= ends[last]) ends[last] = Math.max(end, ends[last]);
    else [starts[last + 1], ends[last + 1]] = [start, end];
  });
  const [from, to] = [starts, ends].map((numbers) => Float64Array.from(numbers).sort());
  /** @type {Spans} */
  const spans = [];
  from.forEach((start, at) => (at && start <= to[at - 1] ? (spans[spans.length - 1][1] = to[at]) : spans.push([start, to[at]])));
  return spans;
}

/** @type {(sets: Spans[]) => Spans} */
const union = (sets) => (sets.length === 1 ? sets[0] : collect((add) => sets.flat().forEach(([start, end]) => add(start, end))));
/** @type {(numbers: number[]) => Spans} */
const setOf = (numbers) => collect((add) => numbers.forEach((number) => add(number, number + 1)));
/** @type {(spans: Spans) => number} */
const sizeOf = (spans) => spans.reduce((count, [start, end]) => count + end - start, 0);

/**
 * The part of a set among `count` numbers, counted from the `first` of those.
 * @param {Spans} spans
 * @param {number} first
 * @param {number} count
 * @returns {Spans}
 */
function within(spans, first, count) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = spans[middle][1] <= first ? [middle + 1, high] : [low, middle];
  }
  const part = [];
  for (let at = low; at < spans.length && spans[at][0] < first + count; at++) {
    part.push([Math.max(spans[at][0] - first, 0), Math.min(spans[at][1] - first, count)]);
  }
  return part;
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => unknown} keyOf
 * @returns {T[][]}
 */
function groups(items, keyOf) {
  const byKey = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (byKey.get(key) ?? byKey.set(key, []).get(key)).push(item);
  }
  return [...byKey.values()];
}
