// The filters, and drawing everything again when one changes.
const parts = {};

// `shows` brings the examples into view, and gives them the keyboard's focus.
function change(changes, shows = false) {
  if ("class" in changes || "kind" in changes) filters.cell = null;
  Object.assign(filters, changes);
  parts.crops.rewind();
  parts.tiles.rewind();
  showFilters();
  const view = (parts.view = select());
  showCurves(view);
  showClasses(parts.classes, view);
  if (parts.slices) showSlices(parts.slices, view);
  if (parts.changes) showChanges(parts.changes, view);
  showMatrix(view);
  showKinds(view);
  showExamples(parts.crops, view);
  showImages(parts.tiles, view);
  if (shows) {
    byId("examples").scrollIntoView();
    byId("examples").focus({ preventScroll: true });
  }
}

function showFilters() {
  const { cut, attribute, slice, cell } = filters;
  byId("slider").value = cut;
  byId("slider").setAttribute("aria-valuetext", data.cuts[cut]);
  byId("cut").textContent = data.cuts[cut];
  byId("class-filter").value = filters.class;
  byId("slice-filter").value = attribute ? `${data.slices.indexOf(attribute)} ${slice}` : "";
  Object.assign(byId("cell-option"), { hidden: !cell, textContent: cell?.label ?? "" });
  byId("kind-filter").value = cell ? "cell" : filters.kind;
  const words = ["kind", "class", "slice"].map(
    (key) => byId(`${key}-filter`).selectedOptions[0].text,
  );
  byId("subject").textContent = words.slice(1).join(", ");
  byId("example-subject").textContent = words.join(", ");
}

function fillFilters() {
  const classes = data.classes.names.map((name, index) => new Option(name, index));
  for (const option of classes.sort((a, b) => collator.compare(a.text, b.text)))
    byId("class-filter").append(option);
  data.slices.forEach((attribute, index) => {
    const inUse = new Set(
      attribute.images ?? attribute.objects.filter((_, one) => data.objects.counted[one]),
    );
    attribute.used = Array.from(inUse).sort((a, b) => a - b);
    for (const slice of attribute.used) {
      byId("slice-filter").append(
        new Option(`${attribute.name}: ${attribute.labels[slice]}`, `${index} ${slice}`),
      );
    }
  });
  byId("slider").max = data.cuts.length - 1;
  byId("to-best").hidden = data.best === null;
}

function listen() {
  const on = (id, event, action) =>
    byId(id).addEventListener(event, ({ target }) => action(target.value));
  on("slider", "input", (cut) => change({ cut: Number(cut) }));
  on("to-best", "click", () => change({ cut: data.best }));
  on("class-filter", "change", (index) => change({ class: Number(index) }));
  on("kind-filter", "change", (kind) => change({ kind }));
  on("slice-filter", "change", (key) => {
    const [index, slice] = key ? key.split(" ").map(Number) : [NONE, NONE];
    change({ attribute: data.slices[index] ?? null, slice });
  });
  on("clear", "click", () =>
    change({ cut: data.start, class: NONE, attribute: null, slice: NONE, kind: "errors" }),
  );
  on("image-search", "input", () => showImages(parts.tiles, parts.view));
  for (const row of document.querySelectorAll("[data-kind]")) {
    row.addEventListener("click", () => change({ kind: row.dataset.kind }, true));
  }
  viewer.listen();
}

async function start() {
  data = await unpack(byId("data").textContent);
  complete(data);
  parts.classes = new SortedTable("class-table");
  parts.slices = byId("slice-table") && new SortedTable("slice-table");
  parts.changes =
    byId("class-changes") && new SortedTable("class-changes", { key: "difference", sign: 1 });
  parts.crops = new Pages("crops", 24, () => showExamples(parts.crops, parts.view), 18);
  parts.tiles = new Pages("tiles", 24, () => showImages(parts.tiles, parts.view), data.firstImages);
  fillFilters();
  listen();
  change({ cut: data.start });
  document.body.removeAttribute("aria-busy");
}

start();
