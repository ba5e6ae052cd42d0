// In the list of a pipeline's steps, draws the wires of the buffer that is pointed at: from each write to the reads that follow it.
(() => {
  const list = document.querySelector(".steps");
  if (!list) return;
  const SVG = "http://www.w3.org/2000/svg";
  /** In pixels: where the wires run down the margin, and the size of an arrow's head. */
  const [TRACK, HEAD] = [4, 4];
  const steps = [...list.querySelectorAll(".step")];
  const canvas = document.createElementNS(SVG, "svg");
  canvas.classList.add("wires");
  canvas.ariaHidden = "true";
  list.append(canvas);

  /**
   * The row that shows a step: its own, or that of the outermost folded group around it.
   * @param {Element} step
   * @returns {Element}
   */
  function rowOf(step) {
    let row = step;
    for (let group = step.closest(".steps details"); group; group = group.parentElement?.closest(".steps details") ?? null) {
      if (!group.hasAttribute("open")) row = group.firstElementChild ?? row;
    }
    return row;
  }

  /**
   * The pairs of rows of which the first writes a buffer and the second reads that write.
   * @param {string} buffer
   * @returns {[Element, Element][]}
   */
  const wiresOf = (buffer) =>
    [...list.querySelectorAll(`[data-buffer="${buffer}"][data-from]`)].flatMap((read) => {
      const reader = rowOf(read.closest(".step") ?? read);
      const writers = (read.getAttribute("data-from") ?? "").split(" ").map((at) => rowOf(steps[Number(at)]));
      return writers.filter((writer) => writer !== reader).map((writer) => /** @type {[Element, Element]} */ ([writer, reader]));
    });

  /** @type {(buffer: string | undefined) => void} */
  const show = (buffer) => {
    list.querySelectorAll(".lit, .wired").forEach((marked) => marked.classList.remove("lit", "wired"));
    canvas.replaceChildren();
    if (buffer === undefined) return;
    list.querySelectorAll(`[data-buffer="${buffer}"]`).forEach((name) => name.classList.add("lit"));
    const corner = list.getBoundingClientRect();
    /** @type {(row: Element, drop: number) => [number, number]} A read enters above the write that leaves the same row. */
    const port = (row, drop) => [row.getBoundingClientRect().left - corner.left, row.getBoundingClientRect().top - corner.top + drop];
    const wires = wiresOf(buffer);
    const paths = wires.map(([writer, reader]) => {
      const [[fromX, fromY], [toX, toY]] = [port(writer, 19), port(reader, 11)];
      return `M${fromX} ${fromY}H${TRACK}V${toY}H${toX}m${-HEAD} ${-HEAD}l${HEAD} ${HEAD}l${-HEAD} ${HEAD}`;
    });
    wires.flat().forEach((row) => row.classList.add("wired"));
    for (const path of new Set(paths)) canvas.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", path);
  };

  /** @type {string | undefined} The buffer that a click or a tap keeps shown. */
  let kept;
  /** @type {(event: Event) => string | undefined} */
  const bufferAt = ({ target }) => (target instanceof HTMLElement ? target.dataset.buffer : undefined);
  list.addEventListener("mouseover", (event) => show(bufferAt(event) ?? kept));
  list.addEventListener("mouseleave", () => show(kept));
  list.addEventListener("click", (event) => {
    const buffer = bufferAt(event);
    if (buffer === undefined) return;
    // It would also fold or unfold the group whose row it is in.
    event.preventDefault();
    show((kept = buffer === kept ? undefined : buffer));
  });
  list.addEventListener("toggle", () => show(kept), true);
  addEventListener("resize", () => show(kept));
})();
