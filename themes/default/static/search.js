// The search box. The index is loaded as a script on first use, because a page on file:// may not fetch.
(() => {
  /** @typedef {[name: string, kind: string, file: number, url: string, text: string]} Row */
  /** @typedef {[files: string[], rows: Row[]]} Index */

  const root = document.documentElement.dataset.root ?? "";
  const box = document.querySelector("input#search");
  const results = document.getElementById("results");
  if (!(box instanceof HTMLInputElement) || !results) return;
  const MOST_RESULTS = 40;

  /** @type {Promise<Index> | undefined} */
  let loading;
  /** @returns {Promise<Index>} */
  function index() {
    return (loading ??= new Promise((resolve) => {
      const script = Object.assign(document.createElement("script"), { src: `${root}search-index.js` });
      script.onload = () => resolve(Reflect.get(window, "cudocIndex"));
      document.head.append(script);
    }));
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

  /**
   * How well one word fits a row; 0 is not at all.
   * @param {string} word
   * @param {Row} row
   * @param {string} path
   * @returns {number}
   */
  function fit(word, row, path) {
    const name = row[0].toLowerCase();
    const bare = name.slice(name.lastIndexOf(":") + 1);
    if (bare === word || name === word) return 100;
    if (bare.startsWith(word)) return 80;
    if (name.includes(word)) return 60;
    if (path.toLowerCase().includes(word)) return row[1] === "file" ? 55 : 30;
    if (row[4].toLowerCase().includes(word)) return 40;
    const distance = word.length > 3 ? edits(word, bare) : Infinity;
    return distance <= (word.length > 7 ? 2 : 1) ? 25 - distance : 0;
  }

  /**
   * @param {Row} row
   * @param {string} path
   * @returns {HTMLLIElement}
   */
  function entry([name, kind, , url, text], path) {
    const link = Object.assign(document.createElement("a"), { href: root + url, className: kind, textContent: name });
    const about = [kind, path, text].filter(Boolean).join(" · ");
    link.append(Object.assign(document.createElement("span"), { className: "meta", textContent: about }));
    const item = document.createElement("li");
    item.append(link);
    return item;
  }

  /** @returns {Promise<void>} */
  const search = async () => {
    const [files, rows] = await index();
    const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
    const scored = (words.length ? rows : []).flatMap((row) => {
      const worst = Math.min(...words.map((word) => fit(word, row, files[row[2]])));
      return worst ? [{ row, score: worst + (row[1] === "kernel" ? 8 : 0) - row[0].length / 100 }] : [];
    });
    scored.sort((a, b) => b.score - a.score);
    const nothing = Object.assign(document.createElement("li"), { innerHTML: "<p>Nothing found.</p>" });
    const found = scored.slice(0, MOST_RESULTS).map(({ row }) => entry(row, files[row[2]]));
    results.replaceChildren(...(found.length ? found : [nothing]));
    results.hidden = !words.length;
  };

  box.addEventListener("input", search);
  box.addEventListener("focus", search);
  addEventListener("click", ({ target }) => {
    if (target instanceof Element && !target.closest("header")) results.hidden = true;
  });
  addEventListener("keydown", (event) => {
    const links = results.hidden ? [] : [...results.querySelectorAll("a")];
    const at = links.findIndex((link) => link === document.activeElement);
    const isTyping = event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey || event.altKey;
    if (["/", "s", "S"].includes(event.key) && !isTyping) {
      box.focus();
    } else if (event.key === "Escape" && (event.target === box || !results.hidden)) {
      box.value = "";
      box.blur();
      results.hidden = true;
    } else if (event.key === "ArrowDown" && links.length) {
      links[Math.min(at + 1, links.length - 1)].focus();
    } else if (event.key === "ArrowUp" && at >= 0) {
      (links[at - 1] ?? box).focus();
    } else if (event.key === "Enter" && event.target === box) {
      links[0]?.click();
    } else {
      return;
    }
    event.preventDefault();
  });
})();
