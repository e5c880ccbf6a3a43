// The tables that sort and filter. A column has a title, a key of the rows, and how it is shown.
const collator = new Intl.Collator(undefined, { numeric: true });

class SortedTable {
  // Each row has a `name`, a `key`, and `choose`, which applies it as a filter.
  constructor(id, order = null) {
    Object.assign(this, { table: byId(id), search: byId(`${id}-search`), order });
    this.pages = new Pages(id, 100, () => this.draw(), 40);
    this.search?.addEventListener("input", () => this.draw());
  }

  show(columns, rows) {
    Object.assign(this, { columns, rows });
    this.draw();
  }

  sortBy(key) {
    const sign = this.order?.key === key ? -this.order.sign : key === "name" ? 1 : -1;
    this.order = { key, sign };
    this.draw();
  }

  sorted() {
    const wanted = this.search?.value.trim().toLowerCase();
    const rows = this.rows.filter((row) => !wanted || row.name.toLowerCase().includes(wanted));
    if (!this.order) return rows;
    const { key, sign } = this.order;
    const compare = (a, b) => (typeof a === "string" ? collator.compare(a, b) : a - b);
    // What is undefined goes last either way.
    const known = rows
      .filter((row) => isDefined(row[key]))
      .sort((a, b) => sign * compare(a[key], b[key]));
    return known.concat(rows.filter((row) => !isDefined(row[key])));
  }

  draw() {
    const headings = this.columns.map(([title, key]) => {
      const sort = this.order?.key === key && (this.order.sign > 0 ? "ascending" : "descending");
      const button = html("button", { "data-key": key, click: () => this.sortBy(key) }, title);
      return html("th", { scope: "col", "aria-sort": sort }, button);
    });
    const lines = this.pages.take(this.sorted()).map((row) => {
      const name = html(
        "button",
        { class: "name", title: row.name, "data-key": row.key },
        row.name,
      );
      const cells = this.columns
        .slice(1)
        .map(([, key, show]) => html("td", {}, show(row[key], row)));
      const attributes = { "aria-current": row.isChosen && "true", click: () => row.choose() };
      return html("tr", attributes, html("th", { scope: "row" }, name), ...cells);
    });
    replace(this.table, [
      html("thead", {}, html("tr", {}, ...headings)),
      html("tbody", {}, ...lines),
    ]);
  }
}

const CLASS_SCORES = ["AP", "AP50", "AP75", "AR"];
const LIVE_COLUMNS = [
  ["Objects", "objects", whole],
  ["Precision", "precision", figure],
  ["Recall", "recall", figure],
  ["Examples", "examples", whole],
];
const verdict = (word) => html("span", { class: word ?? "" }, word ?? "");

function showClasses(table, view) {
  const { classes, objects, detections } = data;
  const groups = { objects: objects.classes, detections: detections.classes };
  const countsOf = countBy(view, groups, classes.names.length, IN_SLICE);
  const choose = function () {
    change({ class: this.isChosen ? NONE : this.key });
  };
  const rows = classes.names.map((name, key) => {
    const row = countsOf(key);
    for (const score of CLASS_SCORES) row[score] = classes[score][key];
    row.name = name;
    row.key = key;
    row.choose = choose;
    row.isChosen = key === filters.class;
    return row;
  });
  // AP is that of all the images.
  const scores = filters.attribute ? [] : CLASS_SCORES.map((key) => [key, key, figure]);
  table.show([["Class", "name"], ...LIVE_COLUMNS, ...scores], rows);
}

function showSlices(table, view) {
  const rows = data.slices.flatMap((attribute, index) => {
    const countsOf = countBy(view, attribute, attribute.labels.length, OF_CLASS);
    return attribute.used.map((slice) => {
      const isChosen = filters.attribute === attribute && filters.slice === slice;
      const [mAP, expected, word] = ["mAP", "expected", "verdict"].map(
        (key) => attribute[key]?.[slice],
      );
      const choose = () =>
        change(isChosen ? { attribute: null, slice: NONE } : { attribute, slice });
      const name = `${attribute.name}: ${attribute.labels[slice]}`;
      return {
        ...countsOf(slice),
        name,
        key: `${index} ${slice}`,
        mAP,
        expected,
        word,
        isChosen,
        choose,
      };
    });
  });
  const blankOr = (value) => (value === undefined ? "" : figure(value));
  const scores = [
    ["mAP", "mAP", blankOr],
    ["Expected", "expected", blankOr],
    ["Verdict", "word", verdict],
  ];
  // mAP is that of all the classes.
  const hasScores = filters.class === NONE && data.slices.some((attribute) => attribute.mAP);
  table.show([["Slice", "name"], ...LIVE_COLUMNS, ...(hasScores ? scores : [])], rows);
}

function showChanges(table, view) {
  const { changes, names } = data.classes;
  const [lost, gained] = ["lost", "gained"].map((kind) => {
    const counts = new Int32Array(names.length);
    for (const one of examplesOf(kind))
      counts[ofExample(one, "classes")] += view.marks(one) >= IN_SLICE;
    return counts;
  });
  const choose = function () {
    change({ class: this.key, kind: this.difference > 0 ? "gained" : "lost", cell: null }, true);
  };
  const rows = Array.from(changes.classes, (key, at) => ({
    name: names[key],
    key,
    choose,
    isChosen: key === filters.class,
    lost: lost[key],
    gained: gained[key],
    baseline: changes.baseline[at],
    candidate: changes.candidate[at],
    difference: changes.difference[at],
    low: changes.low[at],
    high: changes.high[at],
    word: changes.verdicts[at],
  }));
  const interval = (low, { high }) =>
    isDefined(low) ? `${signed(low)} to ${signed(high)}` : "n/a";
  const columns = [
    ["AP of the class", "name"],
    ["Change", "difference", signed],
    ["Verdict", "word", verdict],
    ["Interval", "low", interval],
    ["Baseline", "baseline", figure],
    ["Now", "candidate", figure],
    ["Lost", "lost", whole],
    ["Gained", "gained", whole],
  ];
  table.show(columns, rows);
}

// The rows of errors, label issues and changes are in the page, each with its kind.
function showKinds(view) {
  for (const table of document.querySelectorAll(".kinds")) {
    const rows = Array.from(table.tBodies[0].rows);
    const counts = countKinds(
      view,
      rows.map((row) => row.dataset.kind),
    );
    rows.forEach((row, at) => {
      row.querySelector(".count").textContent = whole(counts[at]);
      row.querySelector("i").style.width = `${(100 * counts[at]) / Math.max(...counts, 1)}%`;
      row.setAttribute("aria-current", !filters.cell && row.dataset.kind === filters.kind);
    });
  }
}
