// The function table of an HTML report. Names are only ever set as text.
(() => {
  "use strict";
  /** @typedef {[index: number, period: number]} Call */
  /** @typedef {{name: string, brief?: string, dso: string, self: number, total: number, samples: number, callers: Call[], callees: Call[]}} Fn */
  /** @type {{total: number, omitted: number, functions: Fn[]}} */
  const data = JSON.parse(document.getElementById("data").textContent);
  const [table, detail, search, count] = ["functions", "detail", "search", "count"].map((id) => document.getElementById(id));
  const mostShown = 300;
  let order = { key: "self", descends: true };
  let selected = -1;

  /** @type {(period: number) => string} */
  const percent = (period) => ((100 * period) / (data.total || 1)).toFixed(2) + "%";

  /** @type {(parent: Element, tag: string, text?: string, className?: string) => HTMLElement} */
  const add = (parent, tag, textContent = "", className = "") =>
    parent.appendChild(Object.assign(document.createElement(tag), { textContent, className }));

  /** @type {(parent: Element, index: number, numbers: string[]) => HTMLElement} */
  function addRow(parent, index, numbers) {
    const row = add(parent, "tr", "", index === selected ? "selected" : "");
    row.dataset.index = index;
    row.tabIndex = 0;
    for (const number of numbers) add(row, "td", number, "number");
    const { name, brief } = data.functions[index];
    add(row, "td", brief ?? name, "name").title = name;
    return row;
  }

  function drawTable() {
    const wanted = search.value.toLowerCase();
    const value = (index) => data.functions[index][order.key];
    const found = [...data.functions.keys()]
      .filter((index) => `${data.functions[index].name}\n${data.functions[index].dso}`.toLowerCase().includes(wanted))
      .sort((a, b) => (order.descends ? -1 : 1) * ((value(a) > value(b)) - (value(a) < value(b))));
    const body = table.tBodies[0];
    body.replaceChildren();
    for (const index of found.slice(0, mostShown)) {
      const { self, total, samples, dso } = data.functions[index];
      add(addRow(body, index, [percent(self), percent(total), String(samples)]), "td", dso);
    }
    for (const heading of table.querySelectorAll("th"))
      heading.setAttribute("aria-sort", heading.dataset.key !== order.key ? "none" : order.descends ? "descending" : "ascending");
    count.textContent =
      `${Math.min(found.length, mostShown)} of ${found.length} shown` + (data.omitted ? `; the ${data.omitted} lightest are not in this page` : "");
    return found;
  }

  /** @type {(index: number) => void} */
  function select(index) {
    selected = index;
    const { name, callers, callees } = data.functions[index];
    detail.replaceChildren();
    add(detail, "h3", name);
    for (const [title, calls] of [["Callers", callers], ["Callees", callees]]) {
      add(detail, "h3", calls.length ? title : `No ${title.toLowerCase()}`, "facts");
      const list = add(detail, "table", "", title.toLowerCase());
      for (const [other, period] of calls) addRow(list, other, [percent(period)]);
    }
    for (const row of table.tBodies[0].rows) row.classList.toggle("selected", Number(row.dataset.index) === index);
    const exactly = `^${name.replace(/[^\w\s]/g, "\\$&")}$`;
    document.querySelector("svg.flame").dispatchEvent(new CustomEvent("flamesearch", { detail: exactly }));
  }

  /** @type {(target: Element) => void} */
  function choose(target) {
    const key = target.closest("th")?.dataset.key;
    const row = target.closest("tr[data-index]");
    if (row) return select(Number(row.dataset.index));
    if (!key) return;
    order = { key, descends: key === order.key ? !order.descends : key !== "name" && key !== "dso" };
    drawTable();
  }

  const panes = document.querySelector(".panes");
  panes.addEventListener("click", ({ target }) => choose(target));
  panes.addEventListener("keydown", ({ key, target }) => key === "Enter" && choose(target));
  for (const heading of table.querySelectorAll("th")) heading.tabIndex = 0;
  search.addEventListener("input", drawTable);
  const [heaviest] = drawTable();
  if (heaviest !== undefined) select(heaviest);
})();
