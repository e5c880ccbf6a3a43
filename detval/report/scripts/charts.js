// The two charts, and the figures at the threshold.
const RATES = { precision: "precision", recall: "recall", f1: "F1" };
const PLOT = { left: 44, right: 286, top: 8, bottom: 208 };
const UNIT_TICKS = [0, 0.2, 0.4, 0.6, 0.8, 1].map((share) => [share, share]);
const CURVE_STEPS = 200;

// Coordinates are shares of the plot's width and height.
const toX = (share) => PLOT.left + share * (PLOT.right - PLOT.left);
const toY = (share) => PLOT.bottom + share * (PLOT.top - PLOT.bottom);
const upright = (style, x) => svg("path", { class: style, d: `M${toX(x)} ${toY(0)}V${toY(1)}` });

function addDot(chart, series, x, y) {
  if (!isDefined(x) || !isDefined(y)) return;
  chart.append(svg("circle", { class: `series-${series}`, cx: toX(x), cy: toY(y), r: 4.5 }));
}

// Each of `lines` is a name with its points, and each of `xTicks` a share with its text.
function drawChart(chart, xTitle, yTitle, xTicks, lines) {
  chart.replaceChildren(
    ...xTicks.flatMap(([x, text]) => [
      upright("grid", x),
      svg("text", { x: toX(x), y: PLOT.bottom + 15 }, text),
    ]),
    ...UNIT_TICKS.flatMap(([y, text]) => [
      svg("path", { class: "grid", d: `M${toX(0)} ${toY(y)}H${toX(1)}` }),
      svg("text", { class: "left", x: PLOT.left - 6, y: toY(y) + 4 }, text),
    ]),
    svg("text", { x: toX(0.5), y: PLOT.bottom + 31 }, xTitle),
    svg("text", { transform: `translate(12 ${toY(0.5)}) rotate(-90)` }, yTitle),
    ...lines.map(([, points], series) => {
      const known = points.filter(([, y]) => isDefined(y));
      const d = known.map(([x, y], at) => `${at ? "L" : "M"}${toX(x)} ${toY(y)}`).join("");
      return svg("path", { class: `series-${series}`, d });
    }),
  );
  const entries = lines.map(([name], series) =>
    html("span", {}, html("i", { class: `series-${series}` }), name),
  );
  chart.nextElementSibling.replaceChildren(...entries);
}

function drawPrecisionAndRecall({ atCuts, envelopes, positives }) {
  const chart = byId("pr-chart");
  const steps = (envelope) => {
    const count = Math.min(envelope.length, CURVE_STEPS);
    const found = (step) => Math.round((step * envelope.length) / count);
    return Array.from({ length: count }, (_, step) =>
      [step, step + 1].map((end) => [found(end) / positives, envelope[found(step + 1) - 1]]),
    ).flat();
  };
  drawChart(
    chart,
    "Recall",
    "Precision (envelope)",
    UNIT_TICKS,
    data.overlaps.map((name, at) => [name, steps(envelopes[at])]),
  );
  addDot(chart, 0, atCuts[filters.cut].recall, atCuts[filters.cut].precision);
  if (!envelopes[0].length)
    chart.append(
      svg("text", { x: toX(0.5), y: toY(0.5) }, positives ? "nothing found" : "no objects"),
    );
}

function drawRates({ atCuts }) {
  const chart = byId("score-chart");
  const shareOf = (score) => (score - data.cuts[0]) / (data.cuts.at(-1) - data.cuts[0] || 1);
  const shares = data.cuts.map(shareOf);
  const lines = Object.entries(RATES).map(([key, name]) => [
    name,
    shares.map((x, cut) => [x, atCuts[cut][key]]),
  ]);
  drawChart(
    chart,
    "Confidence threshold",
    "",
    data.ticks.map((score) => [shareOf(score), score]),
    lines,
  );
  chart.append(upright("cut", shares[filters.cut]));
  Object.keys(RATES).forEach((key, series) =>
    addDot(chart, series, shares[filters.cut], atCuts[filters.cut][key]),
  );
}

function showCurves(view) {
  const curves = traceCurves(view);
  const slices = filters.attribute?.images;
  const images = slices ? slices.filter((slice) => slice === filters.slice) : data.images.ids;
  const figures = {
    ...curves.atCuts[filters.cut],
    fp_per_image: curves.atCuts[filters.cut].fp / images.length,
  };
  for (const cell of document.querySelectorAll("[data-figure]")) {
    const key = cell.dataset.figure;
    cell.textContent = (["tp", "fp", "fn"].includes(key) ? whole : figure)(figures[key]);
  }
  drawPrecisionAndRecall(curves);
  drawRates(curves);
}
