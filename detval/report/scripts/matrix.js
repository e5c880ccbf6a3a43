// The confusion matrix of the classes that the filters leave.
const MATRIX_CLASSES = 16;
const OTHERS = -2;

// Each cell that is not 0, as [true class, detected class, count], with NONE for the background.
function countConfusions(view) {
  const side = data.classes.names.length + 1;
  const [missed, strays, correct] = [0, 0, 0].map(() => new Int32Array(side));
  const mixed = new Map();
  forEachConfusion(view, (_, truth, detected) => {
    if (truth === NONE) strays[detected]++;
    else if (detected === NONE) missed[truth]++;
    else if (truth === detected) correct[truth]++;
    else mixed.set(truth * side + detected, (mixed.get(truth * side + detected) ?? 0) + 1);
  });
  const mixUps = Array.from(mixed, ([key, count]) => [Math.floor(key / side), key % side, count]);
  const cells = mixUps.sort((a, b) => b[2] - a[2]).slice();
  const used = [];
  for (let own = 0; own < side - 1; own++) {
    if (missed[own]) cells.push([own, NONE, missed[own]]);
    if (strays[own]) cells.push([NONE, own, strays[own]]);
    if (correct[own]) cells.push([own, own, correct[own]]);
    if (missed[own] || strays[own] || correct[own]) used.push(own);
  }
  used.sort((a, b) => missed[b] + strays[b] - missed[a] - strays[a]);
  // Both classes of each mix-up, the largest first, and then the others by their errors.
  return { cells, classes: [...new Set(mixUps.flatMap((cell) => cell.slice(0, 2)).concat(used))] };
}

// Flags the cells that hold an example.
function lightCells(view, placeOf, lit) {
  const { objects, detections } = data;
  const { all, places } = view.examples;
  for (let at = 0; at < places.length; at++) {
    const one = all[places[at]];
    if (one < 0) {
      const own = objects.classes[~one];
      lit[placeOf(own, isFound(~one) ? own : classOrNone(detections, view.takers[~one]))] = 1;
    } else {
      const own = detections.classes[one];
      const isTrue = detections.kinds[one] === TRUE_POSITIVE;
      lit[placeOf(isTrue ? own : classOrNone(objects, view.taken[one]), own)] = 1;
    }
  }
}

function showMatrix(view) {
  const { cells, classes } = countConfusions(view);
  const axis = classes.slice(0, MATRIX_CLASSES).sort((a, b) => a - b);
  const others = classes.length - axis.length;
  axis.push(...(others ? [OTHERS] : []), NONE);
  const places = new Int32Array(data.classes.names.length + 1).fill(axis.length - 2);
  axis.forEach((own, place) => (places[own + 1] = place));
  const placeOf = (truth, detected) => places[truth + 1] * axis.length + places[detected + 1];
  const [counts, lit] = [0, 0].map(() => new Int32Array(axis.length ** 2));
  for (const [truth, detected, count] of cells) counts[placeOf(truth, detected)] += count;
  // The cells that hold none of the chosen kind fade.
  if (filters.kind === "errors" && !filters.cell) lit.fill(1);
  else lightCells(view, placeOf, lit);

  const names = axis.map(
    (own) =>
      data.classes.names[own] ?? (own === NONE ? "background" : `(${counted(others, "other")})`),
  );
  const heading = (scope, name) => html("th", { scope, title: name }, html("span", {}, name));
  const lines = names.map((name, row) => {
    const own = counts.subarray(row * axis.length, (row + 1) * axis.length);
    const total = own.reduce((sum, count) => sum + count);
    const entries = Array.from(own, (count, column) => {
      if (!count) return html("td");
      const [place, label] = [row * axis.length + column, `${name} detected as ${names[column]}`];
      const cell = { label, holds: (truth, detected) => placeOf(truth, detected) === place };
      const attributes = {
        title: label,
        "aria-label": `${label}: ${count}`,
        "data-key": `${axis[row]} ${axis[column]}`,
      };
      const button = html(
        "button",
        { ...attributes, click: () => change({ cell }, true) },
        whole(count),
      );
      return html(
        "td",
        { style: `--share:${count / total}`, class: lit[place] ? false : "faded" },
        button,
      );
    });
    return html("tr", {}, heading("row", name), ...entries);
  });
  const corner = html("td", { class: "quiet" }, "true ↓ detected →");
  const head = html("tr", {}, corner, ...names.map((name) => heading("col", name)));
  replace(byId("matrix"), [html("thead", {}, head), html("tbody", {}, ...lines)]);
}
