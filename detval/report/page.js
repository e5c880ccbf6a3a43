"use strict";
// Every figure is looked up in `data`. Names come from the page, and only ever as textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("chart-data").textContent);
const slider = byId("slider");
const RATES = { precision: "precision", recall: "recall", f1: "F1" };
const COUNTS = ["tp", "fp", "fn"];
const PLOT = { left: 44, right: 286, top: 8, bottom: 208 };
const UNIT_TICKS = [0, 0.2, 0.4, 0.6, 0.8, 1].map((share) => [share, share]);
let subject = 0; // all classes together, or else a class's place from 1

function sortBy(table, heading) {
  const body = table.tBodies[0];
  const cellOf = (row) => row.cells[heading.cellIndex];
  const isNumeric = body.rows.length > 0 && "value" in cellOf(body.rows[0]).dataset;
  const before = heading.getAttribute("aria-sort");
  const ascends = before ? before === "descending" : !isNumeric;
  const sign = ascends ? 1 : -1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = isNumeric
    ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0 // n/a goes last either way
    : (a, b) => sign * collator.compare(a, b);
  const keyOf = (cell) => (isNumeric ? Number(cell.dataset.value) : cell.textContent);
  const rows = Array.from(body.rows, (row) => [keyOf(cellOf(row)), row]);
  body.replaceChildren();
  for (const [, row] of rows.sort(([a], [b]) => compare(a, b))) body.append(row);
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascends ? "ascending" : "descending");
}

function filter(table, text) {
  const wanted = text.trim().toLowerCase();
  for (const row of Array.from(table.tBodies[0].rows)) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted);
  }
}

function figureAt(name, cut) {
  const states = data.states[subject];
  return states[name][states.from.findLastIndex((first) => first <= cut)];
}

function add(svg, tag, attributes, text = "") {
  const element = document.createElementNS(svg.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  svg.append(element);
}

// Coordinates are shares of the plot's width and height.
const toX = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
const toY = (share) => PLOT.bottom + share * (PLOT.top - PLOT.bottom);

function addUpright(svg, style, x) {
  add(svg, "path", { class: style, d: `M${toX(x)} ${toY(0)}V${toY(1)}` });
}

function addDot(svg, series, x, y) {
  if (x === null || y === null) return;
  add(svg, "circle", { class: `series-${series}`, cx: toX(x), cy: toY(y), r: 4.5 });
}

// `lines` maps each name to its points, and each of `xTicks` is a share with its text.
function drawChart(svg, xTitle, yTitle, xTicks, lines) {
  svg.replaceChildren();
  svg.setAttribute("viewBox", "0 0 304 244");
  for (const [share, text] of xTicks) {
    addUpright(svg, "grid", share);
    add(svg, "text", { x: toX(share), y: PLOT.bottom + 15 }, text);
  }
  for (const [share, text] of UNIT_TICKS) {
    add(svg, "path", { class: "grid", d: `M${toX(0)} ${toY(share)}H${toX(1)}` });
    add(svg, "text", { class: "left", x: PLOT.left - 6, y: toY(share) + 4 }, text);
  }
  add(svg, "text", { x: toX(0.5), y: PLOT.bottom + 31 }, xTitle);
  add(svg, "text", { transform: `translate(12 ${toY(0.5)}) rotate(-90)` }, yTitle);
  const legend = svg.nextElementSibling;
  legend.replaceChildren();
  Object.entries(lines).forEach(([name, points], series) => {
    const known = points.filter(([, y]) => y !== null);
    const d = known.map(([x, y], place) => `${place ? "L" : "M"}${toX(x)} ${toY(y)}`).join("");
    add(svg, "path", { class: `series-${series}`, d });
    const [entry, sample] = ["span", "i"].map((tag) => document.createElement(tag));
    sample.className = `series-${series}`;
    entry.append(sample, name);
    legend.append(entry);
  });
}

function drawPrecisionAndRecall(cut) {
  const svg = byId("pr-chart");
  const steps = ([recall, precision]) =>
    precision.flatMap((y, place) => [[recall[Math.max(place - 1, 0)], y], [recall[place], y]]);
  const lines = data.curves.map(({ label, corners }) => [label, steps(corners[subject])]);
  drawChart(svg, "Recall", "Precision (envelope)", UNIT_TICKS, Object.fromEntries(lines));
  addDot(svg, 0, figureAt("recall", cut), figureAt("precision", cut));
  if (lines[0][1].length === 0) {
    const reason = figureAt("recall", 0) === null ? "no objects" : "no detections";
    add(svg, "text", { x: toX(0.5), y: toY(0.5) }, reason);
  }
}

function drawRates(cut) {
  const svg = byId("score-chart");
  const [low, high] = [data.cuts[0], data.cuts.at(-1)];
  const shareOf = (score) => (score - low) / (high - low || 1);
  const shares = data.cuts.map(shareOf);
  const ticks = data.ticks.map((score) => [shareOf(score), score]);
  const lines = Object.entries(RATES).map(([name, title]) => [
    title,
    shares.map((share, place) => [share, figureAt(name, place)]),
  ]);
  drawChart(svg, "Score", "", ticks, Object.fromEntries(lines));
  addUpright(svg, "cut", shares[cut]);
  Object.keys(RATES).forEach((name, series) => addDot(svg, series, shares[cut], figureAt(name, cut)));
}

function showCut() {
  const cut = slider.valueAsNumber;
  byId("cut").textContent = data.cuts[cut];
  slider.setAttribute("aria-valuetext", data.cuts[cut]);
  for (const cell of document.querySelectorAll("[data-figure]")) {
    const value = figureAt(cell.dataset.figure, cut);
    if (value === null) cell.textContent = "n/a";
    else if (COUNTS.includes(cell.dataset.figure)) cell.textContent = value.toLocaleString("en");
    else cell.textContent = value.toFixed(3);
  }
  drawPrecisionAndRecall(cut);
  drawRates(cut);
}

function choose(row) {
  document.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row?.setAttribute("aria-current", "true");
  subject = row ? Number(row.dataset.subject) : 0;
  byId("subject").textContent = row ? row.cells[0].textContent : "All classes together";
  byId("show-all").hidden = !row;
  showCut();
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => sortBy(heading.closest("table"), heading));
}
for (const input of document.querySelectorAll("[data-filters]")) {
  input.addEventListener("input", () => filter(byId(input.dataset.filters), input.value));
}
byId("class-table").tBodies[0].addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  choose(row?.hasAttribute("aria-current") ? null : row);
  byId("pr-chart").scrollIntoView({ block: "nearest" }); // a narrow page has it below the table
});
for (const picture of document.querySelectorAll(".gallery svg")) {
  picture.addEventListener("click", () => {
    picture.parentNode.classList.toggle("large");
    picture.scrollIntoView({ block: "nearest" });
  });
}
byId("show-all").addEventListener("click", () => choose(null));
byId("to-best").hidden = data.best === null;
byId("to-best").addEventListener("click", () => {
  slider.value = data.best;
  showCut();
});
slider.addEventListener("input", showCut);
slider.max = data.cuts.length - 1;
slider.value = data.start;
choose(null);
