// What the filters leave. An example is a detection's index, or ~index for an object.
const filters = { cut: 0, class: NONE, attribute: null, slice: NONE, kind: "errors", cell: null };

function rates(tp, fp, objects) {
  const fn = objects - tp;
  return {
    objects,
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
const classOrNone = (side, one) => (one === NONE ? NONE : side.classes[one]);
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
  // Each tally has a first entry for those that are in all groups.
  const [objects, detections] = ["objects", "detections"].map((side) =>
    tally(view[side], mark, view.examples[side], groups[side], groupCount),
  );
  const having = (totals, group, role) =>
    totals[ROLES * (group + 1) + role] + totals[ROLES * (group + 1) + (role | EXAMPLE)];
  const examples = (totals, group) =>
    [0, COUNTS, COUNTS_AGAINST].reduce(
      (sum, role) => sum + totals[ROLES * (group + 1) + (role | EXAMPLE)],
      0,
    );
  return (group) => {
    const fp = having(detections, group, COUNTS_AGAINST) + having(detections, NONE, COUNTS_AGAINST);
    const counts = rates(having(detections, group, COUNTS), fp, having(objects, group, COUNTS));
    counts.examples =
      examples(objects, group) + examples(detections, group) + examples(detections, NONE);
    return counts;
  };
}

// The loops over all detections have no branches, which could not be predicted.
function tally(marks, mark, roles, groups, groupCount) {
  const totals = new Int32Array(ROLES * (groupCount + 1));
  for (let one = 0; one < roles.length; one++) {
    totals[ROLES * (groups[one] + 1) + roles[one]] += (marks[one] & mark) >> (mark - 1);
  }
  return totals;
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
    atCuts[cut] = rates(precisions[0].length, fp, positives);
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
    const detection = rivals.detections[at];
    const object = rivals.objects[at];
    if (taken[detection] !== NONE || takers[object] !== NONE || isFound(object)) continue;
    taken[detection] = object;
    takers[object] = detection;
  }
  takers.forEach((detection, object) => {
    if (classOrNone(detections, detection) === objects.classes[object])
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
    const detected = isFound(object) ? own : classOrNone(detections, view.takers[object]);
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
  const ofDetections = (low, high) =>
    indicesWithin(detections.kinds.subarray(0, keptCount()), low, high);
  const ofObjects = (test) => {
    const found = new Int32Array(objects.bySize.length);
    let count = 0;
    for (const one of objects.bySize) if (objects.counted[one] && test(one)) found[count++] = ~one;
    return found.subarray(0, count);
  };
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

function indicesWithin(values, low, high) {
  const found = new Int32Array(values.length + 1);
  let count = 0;
  for (let at = 0; at < values.length; at++) {
    found[count] = at;
    count += ~((values[at] - low) | (high - values[at])) >>> 31;
  }
  return found.subarray(0, count);
}

function issuesOf(kind) {
  const { kinds, kindNames } = data.issues;
  const isWanted = kindNames.map((name) => kind === "label issue" || kind === `label: ${name}`);
  return new Int32Array(kinds.length).map((_, at) => at).filter((at) => isWanted[kinds[at]]);
}

function interleaved(first, second) {
  const both = new Int32Array(first.length + second.length);
  const shared = Math.min(first.length, second.length);
  for (let at = 0; at < shared; at++) {
    both[2 * at] = first[at];
    both[2 * at + 1] = second[at];
  }
  both.set((first.length > shared ? first : second).subarray(shared), 2 * shared);
  return both;
}

// `all` are of the kind, and `places` says which of them are of the class and the slice too.
// `objects` and `detections` have each one's role.
function findExamples(view) {
  const entries = [];
  if (filters.cell) {
    forEachConfusion(view, (one, ...cell) => filters.cell.holds(...cell) && entries.push(one));
  }
  const all = filters.cell ? Int32Array.from(entries) : examplesOf(filters.kind);
  const issues = filters.cell ? [] : issuesOf(filters.kind);
  const objects = data.objects.counted.slice();
  const detections = data.detections.roles.slice().fill(0, keptCount());
  const places = markExamples(
    all,
    view.objects,
    view.detections,
    objects,
    detections,
    filters.cell ? 0 : CHOSEN,
  );
  return { all, places, objects, detections, issues };
}

function markExamples(all, objectMarks, detectionMarks, objectRoles, detectionRoles, needed) {
  const places = new Int32Array(all.length + 1);
  let count = 0;
  for (let at = 0; at < all.length; at++) {
    const one = all[at];
    if (one < 0) objectRoles[~one] |= EXAMPLE;
    else detectionRoles[one] |= EXAMPLE;
    places[count] = at;
    count += ((one < 0 ? objectMarks[~one] : detectionMarks[one]) & needed) === needed ? 1 : 0;
  }
  return places.subarray(0, count);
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
