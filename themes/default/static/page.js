// What every page does: the theme switch, copy buttons, line anchors and PNG downloads.
// It runs before the page is drawn, so that a chosen theme never flashes.
(() => {
  const page = document.documentElement;
  page.classList.add("script");

  /**
   * Reads the stored theme, after storing another if one is given. Storage may be switched off.
   * @param {string} [theme]
   * @returns {string | null}
   */
  function stored(theme) {
    try {
      if (theme) localStorage.setItem("cudoc-theme", theme);
      return localStorage.getItem("cudoc-theme");
    } catch {
      return theme ?? null;
    }
  }
  const chosen = stored();
  if (chosen) page.dataset.theme = chosen;

  /** @returns {void} */
  function switchTheme() {
    const now = page.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    page.dataset.theme = stored(now === "dark" ? "light" : "dark") ?? "light";
  }

  /**
   * @param {HTMLElement} button
   * @param {string} text
   * @returns {Promise<void>}
   */
  async function copy(button, text) {
    const label = (button.dataset.label ??= button.textContent ?? "");
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), 1200);
    } catch {
      prompt("Copy this:", text);
    }
  }

  /**
   * A figure is coloured by the page's stylesheet, so its copy needs those colours written in.
   * @param {SVGSVGElement} svg
   * @param {string} name
   * @returns {Promise<void>}
   */
  async function downloadPng(svg, name) {
    const copied = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
    const groups = copied.querySelectorAll("g");
    svg.querySelectorAll("g").forEach((group, at) => {
      const { fill, stroke, fontFamily, fontWeight } = getComputedStyle(group);
      Object.assign(groups[at].style, { fill, stroke, fontFamily, fontWeight });
    });
    copied.querySelector(".lit")?.remove();
    copied.style.background = getComputedStyle(document.body).backgroundColor;
    const image = new Image();
    image.src = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(copied))}`;
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: image.width * 2, height: image.height * 2 });
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    Object.assign(document.createElement("a"), { href: canvas.toDataURL(), download: name }).click();
  }

  /**
   * Lets a figure fill the window, or puts it back.
   * @param {Element | null} figure
   * @returns {void}
   */
  function toggleSize(figure) {
    const isEnlarged = figure?.classList.toggle("enlarged");
    figure?.querySelector("[data-enlarge]")?.setAttribute("aria-pressed", String(isEnlarged));
  }
  addEventListener("keydown", (event) => event.key === "Escape" && toggleSize(document.querySelector(".enlarged")));

  addEventListener("DOMContentLoaded", () => {
    for (const block of document.querySelectorAll("pre")) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: "Copy" });
      button.dataset.copy = "";
      block.append(button);
    }
  });

  addEventListener("click", (event) => {
    const target = event.target;
    if (!(target instanceof HTMLElement)) return;
    const figure = target.closest("figure");
    const svg = figure?.querySelector("svg");
    if (target.id === "theme") {
      switchTheme();
    } else if (target.matches("[data-enlarge]")) {
      toggleSize(figure);
    } else if (target.matches("button[data-copy]")) {
      copy(target, target.dataset.copy || (target.parentElement?.querySelector("code")?.textContent ?? ""));
    } else if (target.matches("[data-png]") && svg) {
      const file = figure?.querySelector("a[download]")?.getAttribute("href")?.split("/").pop() ?? "figure.svg";
      downloadPng(svg, file.replace(/svg$/, "png"));
    } else if (target.matches(".listing > code > span") && event.clientX - target.getBoundingClientRect().left < 44) {
      location.replace(`#${target.id}`);
    }
  });
})();
