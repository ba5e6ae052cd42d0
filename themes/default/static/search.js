// The search box. The index is loaded as a script on first use, because a page on file:// may not fetch.
(() => {
  /** @typedef {[name: string, kind: string, file: number, url: string, text: string]} Row */
  /** @typedef {{name: string, kind: string, path: string, url: string, text: string}} Shown */
  /** @typedef {{shown: Shown, name: string, path: string, text: string, starts: number[]}} Entry In lower case. */

  const root = document.documentElement.dataset.root ?? "";
  const box = document.querySelector("input#search");
  const results = document.getElementById("results");
  if (!(box instanceof HTMLInputElement) || !results) return;
  const RESULTS_AT_ONCE = 40;
  /** How many characters of text stand before the word that was found, and how many in all. */
  const [LEAD, EXCERPT] = [30, 160];
  /** A typed word of this length may have one typo, or two. */
  const [ONE_TYPO, TWO_TYPOS] = [4, 8];
  /** What it is worth to find a word in each place; and on top of that, to be a kernel, or a folder or a program of that very name. */
  const WORTH = { whole: 100, start: 80, name: 60, fileName: 55, text: 40, path: 30, typo: 25, textTypo: 15, kernel: 8, folder: 20, program: 15 };
  /** @typedef {{fit: (entry: Entry) => number, spellings: string[]}} Query One typed word, and how texts may spell it. */

  /** @type {Promise<Entry[]> | undefined} */
  let loading;
  /** @returns {Promise<Entry[]>} */
  function index() {
    return (loading ??= new Promise((resolve, reject) => {
      const script = Object.assign(document.createElement("script"), { src: `${root}search-index.js` });
      script.onload = () => resolve(Reflect.get(window, "cudocIndex"));
      script.onerror = reject;
      document.head.append(script);
    }).then((/** @type {[string[], Row[]]} */ [files, rows]) => rows.map((row) => prepared(row, files[row[2]]))));
  }

  /**
   * @param {Row} row
   * @param {string} path
   * @returns {Entry}
   */
  function prepared([name, kind, , url, text], path) {
    const starts = [...name.matchAll(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g)].map((word) => word.index);
    const shown = { name, kind, path, url, text };
    return { shown, name: name.toLowerCase(), path: path.toLowerCase(), text: text.toLowerCase(), starts };
  }

  /**
   * The fewest edits that make `typed` into the start of `name`; a swap of neighbours is one.
   * @param {string} typed
   * @param {string} name
   * @returns {number}
   */
  function edits(typed, name) {
    const width = Math.min(name.length, typed.length + 2);
    let last = Array.from({ length: width + 1 }, (_, at) => at);
    let before = last;
    for (let i = 1; i <= typed.length; i++) {
      const row = [i];
      for (let j = 1; j <= width; j++) {
        const isSwap = i > 1 && j > 1 && typed[i - 1] === name[j - 2] && typed[i - 2] === name[j - 1];
        const replace = last[j - 1] + Number(typed[i - 1] !== name[j - 1]);
        row[j] = Math.min(last[j] + 1, row[j - 1] + 1, replace, isSwap ? before[j - 2] + 1 : Infinity);
      }
      [before, last] = [last, row];
      if (Math.min(...row) > 3) break;
    }
    return Math.min(...last);
  }

  /** @type {string[] | undefined} The words of all texts. */
  let vocabulary;

  /**
   * Makes the test of how well one word fits an entry; 0 is not at all.
   * @param {string} word
   * @param {Entry[]} entries
   * @returns {Query}
   */
  function queryOf(word, entries) {
    const typos = Number(word.length >= ONE_TYPO) + Number(word.length >= TWO_TYPOS);
    /** @type {Map<string, number>} */
    const known = new Map();
    /** @type {(piece: string) => number} */
    const distance = (piece) => known.get(piece) ?? known.set(piece, edits(word, piece)).get(piece) ?? Infinity;
    /** @type {string[]} Only a word that no text has is taken for a typo of theirs. */
    let meant = [];
    if (typos && !entries.some(({ text }) => text.includes(word))) {
      vocabulary ??= [...new Set(entries.flatMap(({ text }) => text.match(/\p{L}+/gu) ?? []))];
      meant = vocabulary.filter((other) => Math.abs(other.length - word.length) <= typos && distance(other) <= typos);
    }
    /** @type {(entry: Entry) => number} */
    const fit = ({ shown, name, path, text, starts }) => {
      const bare = name.slice(Math.max(name.lastIndexOf(":"), name.lastIndexOf("/")) + 1);
      if (bare === word || name === word) return WORTH.whole + (shown.kind === "folder" || shown.kind === "program" ? WORTH[shown.kind] : 0);
      if (bare.startsWith(word)) return WORTH.start;
      if (name.includes(word)) return WORTH.name;
      if (shown.kind === "file" && path.includes(word)) return WORTH.fileName;
      if (text.includes(word)) return WORTH.text;
      if (path.includes(word)) return WORTH.path;
      if (!typos) return 0;
      const least = Math.min(...starts.map((start) => distance(name.slice(start, start + word.length + typos))));
      if (least <= typos) return WORTH.typo - least;
      return meant.some((other) => text.includes(other)) ? WORTH.textTypo : 0;
    };
    return { fit, spellings: [word, ...meant] };
  }

  /**
   * The entries that every word fits, best first.
   * @param {Entry[]} entries
   * @param {Query[]} queries
   * @returns {Entry[]}
   */
  function ranked(entries, queries) {
    const fits = queries.map(({ fit }) => fit);
    const scored = entries.flatMap((entry) => {
      let total = 0;
      for (const fit of fits) {
        const worth = fit(entry);
        if (!worth) return [];
        total += worth;
      }
      return [{ entry, score: total / fits.length + (entry.shown.kind === "kernel" ? WORTH.kernel : 0) }];
    });
    return scored.sort((a, b) => b.score - a.score || a.entry.name.length - b.entry.name.length).map(({ entry }) => entry);
  }

  /**
   * A file's name, after the last folder that it takes to tell it from some others.
   * @param {string} path
   * @param {string[]} others
   * @returns {string}
   */
  function telling(path, others) {
    const parts = path.split("/");
    /** @type {(count: number) => boolean} */
    const isShared = (count) => others.some((other) => other !== path && other.endsWith(`/${parts.slice(-count).join("/")}`));
    let count = 1;
    while (count < parts.length && isShared(count)) count++;
    return (count > 3 ? [parts.at(-count), "…", parts.at(-1)] : parts.slice(-count)).join("/");
  }

  /**
   * @param {string} tag
   * @param {object} properties
   * @param {(Node | string)[]} children
   * @returns {HTMLElement}
   */
  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  /**
   * @param {Entry} entry
   * @param {Entry[]} found
   * @param {string[]} words
   * @returns {HTMLElement}
   */
  function result({ shown, name, text }, found, words) {
    const namesakes = found.filter((other) => other.name === name).map((other) => other.shown.path);
    const word = words.find((word) => !name.includes(word) && text.includes(word)) ?? "";
    const at = text.indexOf(word);
    const before = (at > LEAD ? "…" : "") + shown.text.slice(Math.max(at - LEAD, 0), at);
    const [marked, after] = [shown.text.slice(at, at + word.length), shown.text.slice(at + word.length, at + EXCERPT)];
    const about = [shown.kind, telling(shown.path, namesakes)].filter(Boolean).join(" · ");
    const excerpt = text ? [element("span", { className: "excerpt" }, before, element("mark", {}, marked), after)] : [];
    const meta = element("span", { className: "meta" }, about, ...excerpt);
    return element("li", {}, element("a", { href: root + shown.url, className: shown.kind, title: shown.path }, shown.name, meta));
  }

  /** @type {(text: string) => void} */
  const say = (text) => results.replaceChildren(element("li", {}, element("p", { role: "status" }, text)));

  /** @type {(found: Entry[], words: string[], from: number) => HTMLElement[]} */
  const listed = (found, words, from) => {
    const to = from + RESULTS_AT_ONCE;
    const items = found.slice(from, to).map((entry) => result(entry, found, words));
    if (to >= found.length) return items;
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      const next = listed(found, words, to);
      more.replaceWith(...next);
      next[0].querySelector("a")?.focus();
    };
    const more = element("li", {}, element("button", { type: "button", onclick }, `${found.length - to} more results`));
    return [...items, more];
  };

  /** @returns {Promise<void>} */
  const search = async () => {
    const typed = box.value;
    const words = typed.toLowerCase().split(/\s+/).filter(Boolean);
    results.hidden = !words.length;
    say("Loading the index…");
    const entries = await index().catch(() => (loading = undefined));
    if (box.value !== typed || !words.length) return;
    if (!entries) return say("The search index could not be loaded. Type on to try again.");
    const queries = words.map((word) => queryOf(word, entries));
    const [found, spellings] = [ranked(entries, queries), queries.flatMap((query) => query.spellings)];
    return found.length ? results.replaceChildren(...listed(found, spellings, 0)) : say("Nothing found.");
  };

  /** @type {Element | null} What had the focus before the search. */
  let focusBefore = null;
  let searching = Promise.resolve();
  /** @returns {void} */
  const leave = () => {
    results.hidden = true;
    if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
    if (focusBefore instanceof HTMLElement) focusBefore.focus({ preventScroll: true });
    focusBefore = null;
  };
  // Whoever comes back finds the page as it was before the search. Its words stay in the box, for the next `/`.
  results.addEventListener("click", ({ target, ctrlKey, metaKey }) => {
    if (!(target instanceof Element) || !target.closest("a") || ctrlKey || metaKey) return;
    history.replaceState({ ...history.state, search: box.value }, "");
    leave();
  });

  box.addEventListener("input", () => (searching = search()));
  box.addEventListener("focus", () => {
    results.hidden = !box.value.trim();
    if (!results.hidden && !results.hasChildNodes()) searching = search();
    index().catch(() => (loading = undefined));
  });
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && !target.closest("header")) results.hidden = true;
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || !(target instanceof Element)) return;
    const stops = /** @type {HTMLElement[]} */ ([box, ...(results.hidden ? [] : results.querySelectorAll("a, button"))]);
    const at = stops.findIndex((stop) => stop === target);
    if (at < 0) {
      if (!["/", "s", "S"].includes(key) || target.closest("input, textarea, select, [contenteditable]")) return;
      focusBefore = document.activeElement;
      box.focus({ preventScroll: true });
      box.select();
    } else if (key === "Escape") {
      box.value = "";
      leave();
    } else if (key === "ArrowDown" || key === "ArrowUp") {
      stops[at + (key === "ArrowDown" ? 1 : -1)]?.focus();
    } else if (key === "Enter" && target === box) {
      searching.then(() => results.hidden || results.querySelector("a")?.click());
    } else {
      // Typing goes on in the box, wherever among the results the reader is.
      if (key === "Backspace" || (key.length === 1 && key !== " ")) box.focus({ preventScroll: true });
      return;
    }
    event.preventDefault();
  });

  const asked = new URLSearchParams(location.search).get("search");
  box.value = history.state?.search ?? asked ?? "";
  if (asked && !history.state?.search) {
    searching = search();
    box.focus();
  }
})();
