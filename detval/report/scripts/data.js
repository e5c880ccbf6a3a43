// The page's data. Names reach the document only as textContent.
const ARRAYS = {
  u1: Uint8Array,
  u2: Uint16Array,
  i2: Int16Array,
  i4: Int32Array,
  f8: Float64Array,
};
const TRUE_POSITIVE = 5; // a detection's kind; those below it are the false positives
const NONE = -1;
// A role: a true positive or an object that counts; a false positive; and one of the examples.
const [COUNTS, COUNTS_AGAINST, EXAMPLE, ROLES] = [1, 2, 4, 8];
let data;

async function unpack(text) {
  const coded = atob(text);
  const deflated = new Uint8Array(coded.length);
  for (let at = 0; at < coded.length; at++) deflated[at] = coded.charCodeAt(at);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let next = 4 + new DataView(bytes.buffer).getUint32(0, true);
  return JSON.parse(new TextDecoder().decode(bytes.subarray(4, next)), (_, value) => {
    if (!value?.packed) return value;
    const array = new ARRAYS[value.packed](value.length);
    const own = new Uint8Array(array.buffer);
    for (let byte = 0; byte < array.BYTES_PER_ELEMENT; byte++) {
      for (let at = byte; at < own.length; at += array.BYTES_PER_ELEMENT) own[at] = bytes[next++];
    }
    return array;
  });
}

function runningTotals(counts) {
  const starts = new Int32Array(counts.length + 1);
  for (let at = 0; at < counts.length; at++) starts[at + 1] = starts[at] + counts[at];
  return starts;
}

// Fills in what the file leaves out to stay small.
function complete({ images, objects, detections, shapes, slices }) {
  objects.images = new Int32Array(objects.classes.length);
  images.ids.forEach((_, image) => {
    objects.images.fill(image, objects.starts[image], objects.starts[image + 1]);
  });
  const count = detections.kinds.length;
  const partners = new Int32Array(count).fill(NONE);
  objects.finders = new Int32Array(objects.classes.length).fill(count);
  objects.closest = new Int32Array(objects.classes.length).fill(NONE);
  for (let one = count - 1; one >= 0; one--) {
    if (!detections.partners[one]) continue;
    const object = objects.starts[detections.images[one]] + detections.partners[one] - 1;
    partners[one] = object;
    if (detections.kinds[one] === TRUE_POSITIVE) objects.finders[object] = one;
    objects.closest[object] = objects.finders[object] < count ? objects.finders[object] : one;
  }
  detections.partners = partners;
  detections.roles = detections.kinds.map((kind) =>
    kind < TRUE_POSITIVE ? COUNTS_AGAINST : kind === TRUE_POSITIVE ? COUNTS : 0,
  );
  // Arrays of one type keep the counting fast.
  for (const side of [objects, detections]) side.classes = Int32Array.from(side.classes);
  for (const side of [shapes.objects, shapes.detections]) completePoints(side);
  for (const attribute of slices) completeSlices(attribute, objects, detections);
}

function completePoints(side) {
  side.starts = runningTotals(side.pointCounts ?? []);
  side.points = new Float32Array(2 * side.starts.at(-1)).fill(NaN);
  const signed = (move) => (move >> 1) * (1 - 2 * (move & 1)) - (move & 1);
  for (let point = 0, move = 0, x = 0, y = 0; 2 * point < side.points.length; point++) {
    if (side.gaps[point]) continue;
    side.points[2 * point] = x += signed(side.dx[move]);
    side.points[2 * point + 1] = y += signed(side.dy[move++]);
  }
}

// A matched detection is in its object's slice. One that has no slice counts in all of them.
function completeSlices(attribute, objects, detections) {
  const { images, detections: own } = attribute;
  attribute.objects &&= Int32Array.from(attribute.objects);
  attribute.objects ??= Int32Array.from(objects.images).map((image) => images[image]);
  attribute.detections = new Int32Array(detections.kinds.length);
  for (let one = 0; one < detections.kinds.length; one++) {
    if (images) attribute.detections[one] = images[detections.images[one]];
    else if (detections.kinds[one] < TRUE_POSITIVE)
      attribute.detections[one] = own ? own[one] : NONE;
    else
      attribute.detections[one] = attribute.objects[detections.partners[one]] ?? own?.[one] ?? NONE;
  }
}
