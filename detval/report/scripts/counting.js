// What the filters leave. An example is a detection's index, or ~index for an object.
const filters = { cut: 0, class: NONE, attribute: null, slice: NONE, kind: "errors", cell: null };

function rates({ tp, fp, fn }) {
  return {
    tp,
    fp,
    fn,
    precision: tp / (tp + fp),
    recall: tp / (tp + fn),
    f1: (2 * tp) / (2 * tp + fp + fn),
  };
}

const keptCount = () => data.detections.keptCounts[filters.cut];
const isFound = (object) => data.objects.finders[object] < keptCount();
const ofExample = (example, column) =>
  example < 0 ? data.objects[column][~example] : data.detections[column][example];

// For each object or detection: bit 1 if it is of the class, and bit 2 if it is in the slice.
const [OF_CLASS, IN_SLICE, CHOSEN] = [1, 2, 3];
function markSide(side) {
  const { classes } = data[side];
  const { class: chosen, slice } = filters;
  const slices = filters.attribute?.[side];
  const marks = new Uint8Array(classes.length);
  for (let one = 0; one < marks.length; one++) {
    const isInSlice = !slices || slices[one] === slice || slices[one] === NONE;
    marks[one] =
      (chosen === NONE || classes[one] === chosen ? OF_CLASS : 0) | (isInSlice ? IN_SLICE : 0);
  }
  return marks;
}

function select() {
  const view = { objects: markSide("objects"), detections: markSide("detections") };
  view.marks = (example) => (example < 0 ? view.objects[~example] : view.detections[example]);
  Object.assign(view, pairLeftovers());
  view.examples = findExamples(view);
  return view;
}

// Counts by `groups`, a column of each side, among those that have the `mark`.
function countBy(view, groups, groupCount, mark) {
  const [tp, fp, objects, examples] = [0, 0, 0, 0].map(() => new Int32Array(groupCount + 1));
  const { kinds } = data.detections;
  for (let one = 0, kept = keptCount(); one < kept; one++) {
    if (!(view.detections[one] & mark)) continue;
    if (kinds[one] < TRUE_POSITIVE) fp[groups.detections[one] + 1]++;
    else if (kinds[one] === TRUE_POSITIVE) tp[groups.detections[one] + 1]++;
  }
  for (let one = 0; one < view.objects.length; one++) {
    if (view.objects[one] & mark) objects[groups.objects[one] + 1] += data.objects.counted[one];
  }
  const all = view.examples.all;
  for (let at = 0; at < all.length; at++) {
    const example = all[at];
    if (example < 0 && view.objects[~example] & mark) examples[groups.objects[~example] + 1]++;
    if (example >= 0 && view.detections[example] & mark) examples[groups.detections[example] + 1]++;
  }
  return (group) => ({
    ...rates({
      tp: tp[group + 1],
      fp: fp[group + 1] + fp[0],
      fn: objects[group + 1] - tp[group + 1],
    }),
    objects: objects[group + 1],
    examples: examples[group + 1] + examples[0],
  });
}

// The rates at each cut, and the envelope of precision against recall at both overlaps.
function traceCurves(view) {
  const { kinds, otherFates, keptCounts } = data.detections;
  let positives = 0;
  for (let one = 0; one < view.objects.length; one++) {
    if (view.objects[one] === CHOSEN) positives += data.objects.counted[one];
  }
  const atCuts = [];
  const precisions = [[], []];
  for (let cut = keptCounts.length - 1, one = 0, fp = 0, otherFp = 0; cut >= 0; cut--) {
    for (; one < keptCounts[cut]; one++) {
      if (view.detections[one] !== CHOSEN) continue;
      if (kinds[one] < TRUE_POSITIVE) fp++;
      else if (kinds[one] === TRUE_POSITIVE)
        precisions[0].push(1 - fp / (precisions[0].length + 1 + fp));
      if (otherFates[one] === 0) otherFp++;
      else if (otherFates[one] === 1)
        precisions[1].push(1 - otherFp / (precisions[1].length + 1 + otherFp));
    }
    atCuts[cut] = rates({ tp: precisions[0].length, fp, fn: positives - precisions[0].length });
  }
  for (const own of precisions) {
    for (let at = own.length - 2; at >= 0; at--) own[at] = Math.max(own[at], own[at + 1]);
  }
  return { atCuts, envelopes: precisions, positives };
}

// As in the confusion matrix of the library, false positives claim the missed objects by score.
function pairLeftovers() {
  const { objects, detections, rivals } = data;
  const takers = new Int32Array(objects.classes.length).fill(NONE);
  const taken = new Int32Array(detections.kinds.length).fill(NONE);
  for (let at = 0, kept = keptCount(); rivals.detections[at] < kept; at++) {
    const [detection, object] = [rivals.detections[at], rivals.objects[at]];
    if (taken[detection] !== NONE || takers[object] !== NONE || isFound(object)) continue;
    [taken[detection], takers[object]] = [object, detection];
  }
  takers.forEach((detection, object) => {
    if (detections.classes[detection] === objects.classes[object])
      taken[detection] = takers[object] = NONE;
  });
  return { takers, taken };
}

// Calls back with each entry of the confusion matrix: an example, its true and its detected class.
function forEachConfusion(view, visit) {
  const { objects, detections } = data;
  for (const object of objects.bySize) {
    if (!objects.counted[object] || !(view.objects[object] & IN_SLICE)) continue;
    const own = objects.classes[object];
    const detected = isFound(object) ? own : (detections.classes[view.takers[object]] ?? NONE);
    if (view.objects[object] & OF_CLASS || (detected === filters.class && detected !== NONE))
      visit(~object, own, detected);
  }
  for (let one = 0, kept = keptCount(); one < kept; one++) {
    if (view.detections[one] !== CHOSEN || detections.kinds[one] >= TRUE_POSITIVE) continue;
    if (view.taken[one] === NONE) visit(one, NONE, detections.classes[one]);
  }
}

// The examples of a kind, whatever their class and slice. Detections go by score, objects by size.
function examplesOf(kind) {
  const { objects, detections, issues } = data;
  const ofDetections = (low, high) => {
    const found = new Int32Array(keptCount());
    let count = 0;
    for (let one = 0; one < found.length; one++) {
      if (detections.kinds[one] >= low && detections.kinds[one] <= high) found[count++] = one;
    }
    return found.subarray(0, count);
  };
  const ofObjects = (test) =>
    Int32Array.from(objects.bySize.filter((one) => objects.counted[one] && test(one))).map(
      (one) => ~one,
    );
  const wasFound = (object) => objects.baselineCuts[object] > filters.cut;
  const own = detections.kindNames.indexOf(kind);
  if (own !== NONE) return ofDetections(own, own);
  if (kind === "errors") return interleaved(examplesOf("false positive"), examplesOf("missed"));
  if (kind === "false positive") return ofDetections(0, TRUE_POSITIVE - 1);
  if (kind === "missed") return ofObjects((one) => !isFound(one));
  if (kind === "lost") return ofObjects((one) => !isFound(one) && wasFound(one));
  if (kind === "gained") return ofObjects((one) => isFound(one) && !wasFound(one));
  return issuesOf(kind).map((at) =>
    issues.objects[at] === NONE ? issues.detections[at] : ~issues.objects[at],
  );
}

function issuesOf(kind) {
  const { kinds, kindNames } = data.issues;
  return Int32Array.from(kinds.keys()).filter(
    (at) => kind === "label issue" || kind === `label: ${kindNames[kinds[at]]}`,
  );
}

function interleaved(first, second) {
  const both = new Int32Array(first.length + second.length);
  const shared = Math.min(first.length, second.length);
  for (let at = 0; at < shared; at++) both.set([first[at], second[at]], 2 * at);
  both.set((first.length > shared ? first : second).subarray(shared), 2 * shared);
  return both;
}

// `all` are of the kind, and `places` says which of them are of the class and the slice too.
function findExamples(view) {
  const entries = [];
  if (filters.cell)
    forEachConfusion(view, (one, ...cell) => filters.cell.holds(...cell) && entries.push(one));
  const all = filters.cell ? Int32Array.from(entries) : examplesOf(filters.kind);
  const places = new Int32Array(all.length);
  let count = 0;
  for (let at = 0; at < all.length; at++) {
    const marks = all[at] < 0 ? view.objects[~all[at]] : view.detections[all[at]];
    if (filters.cell || marks === CHOSEN) places[count++] = at;
  }
  return {
    all,
    places: places.subarray(0, count),
    issues: filters.cell ? [] : issuesOf(filters.kind),
  };
}

// How many examples each kind has in the class and the slice.
function countKinds(view, kinds) {
  const { kinds: own, kindNames } = data.detections;
  const counts = kindNames.map(() => 0);
  for (let one = 0, kept = keptCount(); one < kept; one++) {
    if (view.detections[one] === CHOSEN) counts[own[one]]++;
  }
  const count = (kind) =>
    examplesOf(kind).reduce((sum, one) => sum + (view.marks(one) === CHOSEN), 0);
  return kinds.map((kind) => counts[kindNames.indexOf(kind)] ?? count(kind));
}
