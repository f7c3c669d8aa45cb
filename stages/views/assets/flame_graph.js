// Zoom, search and the details line of a flame graph. Names are only ever read and set as text.
(() => {
  "use strict";
  const svg = document.currentScript.closest("svg");
  /** @type {(name: string) => SVGElement} */
  const part = (name) => svg.querySelector("." + name);
  const { letterWidth, percent, isPartial } = part("frames").dataset;

  /** @typedef {{node: Element, rect: Element, title: string, name: string, x: number, y: number, width: number}} Box */
  /** @type {Map<Element, Box>} */
  const boxes = new Map();
  const longNames = new Map(Array.from(svg.querySelectorAll("metadata"), (node) => [node.dataset.number, node.textContent]));
  for (const node of part("frames").children) {
    const rect = node.querySelector("rect");
    const written = node.firstChild.textContent;
    const numbers = written.slice(written.lastIndexOf(" ("));
    const name = longNames.get(node.dataset.name) ?? written.slice(0, -numbers.length);
    const [x, y, width] = ["x", "y", "width"].map((key) => Number(rect.getAttribute(key)));
    boxes.set(node, { node, rect, title: name + numbers, name, x, y, width });
  }
  const root = boxes.values().next().value;
  const slack = 0.01;

  /** @type {(box: Box, x: number, width: number) => void} */
  function place(box, x, width) {
    box.rect.setAttribute("x", x);
    box.rect.setAttribute("width", width);
    const room = Math.floor((width - 4) / letterWidth);
    box.node.querySelector("text")?.remove();
    if (room < 3 && box.name.length > room) return;
    const label = box.node.appendChild(document.createElementNS(svg.namespaceURI, "text"));
    label.setAttribute("x", x + 3);
    label.setAttribute("y", box.y + 11);
    const text = box.name.length <= room ? box.name : (box.node.dataset.brief ?? box.name);
    label.textContent = text.length <= room ? text : text.slice(0, room - 2) + "..";
  }

  /** @type {(focus: Box) => void} */
  function zoom(focus) {
    const scale = root.width / focus.width;
    for (const box of boxes.values()) {
      const overlaps = box.x + slack < focus.x + focus.width && focus.x + slack < box.x + box.width;
      const isAncestor = Math.abs(box.y - root.y) < Math.abs(focus.y - root.y);
      box.node.classList.toggle("hidden", !overlaps);
      box.node.classList.toggle("above", isAncestor);
      if (overlaps && isAncestor) place(box, root.x, root.width);
      else if (overlaps) place(box, root.x + (box.x - focus.x) * scale, box.width * scale);
    }
    part("reset").classList.toggle("hidden", focus === root);
  }

  /** Plain text if a name has it, as "[libc.so.6]" must be, and else a regular expression. @type {(pattern: string) => void} */
  function search(pattern) {
    let test = (name) => name.includes(pattern);
    try {
      const expression = new RegExp(pattern);
      if (![...boxes.values()].some((box) => test(box.name))) test = (name) => expression.test(name);
    } catch {}
    // Boxes come parents first and left to right, so a match inside another is counted once.
    let matched = 0;
    let coveredTo = 0;
    for (const box of boxes.values()) {
      const isMatch = pattern !== "" && box !== root && test(box.name);
      box.node.classList.toggle("match", isMatch);
      if (!isMatch || box.x + slack < coveredTo) continue;
      matched += box.width;
      coveredTo = box.x + box.width;
    }
    const share = `${((percent * matched) / root.width).toFixed(1)}%`;
    const result = isPartial === undefined ? share : `${share}, besides frames too narrow to draw`;
    part("matched").textContent = pattern === "" ? "" : `Matched: ${result}`;
  }

  let lastPattern = "";
  const ask = () => search((lastPattern = prompt("Search (text or a regular expression)", lastPattern) ?? lastPattern));
  /** @type {(event: Event) => Box | undefined} */
  const boxAt = (event) => boxes.get(event.target.parentNode);
  part("frames").addEventListener("click", (event) => zoom(boxAt(event) ?? root));
  part("frames").addEventListener("mouseover", (event) => (part("details").textContent = boxAt(event)?.title.slice(-120) ?? ""));
  part("reset").addEventListener("click", () => zoom(root));
  part("search").addEventListener("click", ask);
  svg.addEventListener("flamesearch", (event) => search(event.detail));
  addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape") zoom(root);
    if (key === "Enter" && target.matches(".button")) target.dispatchEvent(new Event("click"));
  });
  if (svg !== document.documentElement) return;
  // A few deep stacks may leave the first screens nearly empty.
  if (window === top) root.node.scrollIntoView({ block: "center" });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" && !(event.key === "f" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    ask();
  });
})();
