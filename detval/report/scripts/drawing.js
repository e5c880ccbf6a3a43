// An image, or a part of it, with shapes on top. A shape is named like an example.
const FONT = 12; // in the screen's pixels
const LONGEST_LABEL = 28;

const imageName = (image) => data.images.names[image] || `image ${data.images.ids[image]}`;
const className = (shape) => data.classes.names[ofExample(shape, "classes")];
const wholeImage = (image) => [0, 0, data.images.widths[image], data.images.heights[image]];

function urlOf(image) {
  const { folder, urls } = data.images;
  return image in urls ? (folder ?? "") + urls[image] : null;
}

function fateOf(shape) {
  if (shape < 0)
    return !data.objects.counted[~shape] ? "ignored" : isFound(~shape) ? "found" : "missed";
  const kind = data.detections.kinds[shape];
  if (shape >= keptCount()) return "below the threshold";
  return kind < TRUE_POSITIVE ? "false positive" : data.detections.kindNames[kind];
}

function boxOf(shape) {
  const [side, at] = shape < 0 ? [data.shapes.objects, ~shape] : [data.shapes.detections, shape];
  const [dx, dy] = ["xSteps", "ySteps"].map((key) => data.images[key][ofExample(shape, "images")]);
  return [side.x[at] * dx, side.y[at] * dy, side.width[at] * dx, side.height[at] * dy];
}

// Its outline or pose as "x y" for each point and null for each gap, or nothing for a box.
function pointsOf(shape) {
  const [side, at] = shape < 0 ? [data.shapes.objects, ~shape] : [data.shapes.detections, shape];
  const [dx, dy] = ["xSteps", "ySteps"].map((key) => data.images[key][ofExample(shape, "images")]);
  const points = [];
  for (let point = side.starts[at]; point < side.starts[at + 1]; point++) {
    points.push(
      side.gaps[point] ? null : `${side.points[2 * point] * dx} ${side.points[2 * point + 1] * dy}`,
    );
  }
  return points;
}

function pathsOf(shape) {
  const points = pointsOf(shape);
  const [x, y, width, height] = boxOf(shape);
  if (!points.some(Boolean)) return [svg("path", { d: `M${x} ${y}h${width}v${height}H${x}z` })];
  if (!data.shapes.arePoses) {
    const d = points
      .map((point, at) => (point ? (points[at - 1] ? "L" : "M") + point : "z"))
      .join("");
    return [svg("path", { class: "outline", d })];
  }
  const links = data.shapes.skeletons[ofExample(shape, "classes")] ?? data.shapes.skeleton;
  const bones = links
    .filter(([a, b]) => points[a] && points[b])
    .map(([a, b]) => `M${points[a]}L${points[b]}`);
  const dots = points.filter(Boolean).map((point) => `M${point}h0`);
  return [
    svg("path", { class: "bones", d: bones.join("") }),
    svg("path", { class: "points", d: dots.join("") }),
  ];
}

// A detection's goes above its shape and an object's below, but both stay within the `frame`.
function labelOf(shape, [left, top, frameWidth, frameHeight], scale) {
  const name = className(shape);
  const short = name.length > LONGEST_LABEL ? `${name.slice(0, LONGEST_LABEL - 1)}…` : name;
  const text = shape < 0 ? short : `${short} ${figure(data.detections.scores[shape])}`;
  const [x, y, , height] = boxOf(shape);
  const within = (value, low, high) => Math.max(low, Math.min(value, high));
  const font = FONT / scale;
  const across = within(x, left + font / 4, left + frameWidth - 0.6 * font * text.length);
  const down = within(
    shape < 0 ? y + height + font : y - font / 3,
    top + font,
    top + frameHeight - font / 3,
  );
  return svg("text", { transform: `translate(${across} ${down}) scale(${1 / scale})` }, text);
}

// `frame` is the part to show, which is drawn about `pixels` wide. `styleOf` adds to a shape's style.
function draw(image, frame, pixels, shapes, styleOf = () => "") {
  const [, , width, height] = wholeImage(image);
  const url = urlOf(image);
  const size = data.images.areSized[image] ? { width, height, preserveAspectRatio: "none" } : {};
  const layers = [svg("rect", { class: "blank", width, height })];
  if (url)
    layers.push(
      svg("image", { href: url, ...(data.images.folder ? size : { width, height, ...size }) }),
    );
  const group = (shape, ...children) => {
    const style = `${shape < 0 ? "object" : "detection"} ${fateOf(shape).replaceAll(" ", "-")} ${styleOf(shape)}`;
    return svg("g", { class: style }, ...children);
  };
  const title = (shape) => svg("title", {}, describe(shape));
  const paths = shapes.map((shape) => group(shape, title(shape), ...pathsOf(shape)));
  const labels = shapes
    .filter((shape) => styleOf(shape) !== "unnamed")
    .map((shape) => group(shape, labelOf(shape, frame, pixels / frame[2])));
  layers.push(svg("g", { class: "shapes" }, ...paths), svg("g", { class: "labels" }, ...labels));
  return svg(
    "svg",
    { class: "scene", viewBox: frame.join(" "), role: "img", "aria-label": imageName(image) },
    ...layers,
  );
}

function describe(shape) {
  const { kinds, kindNames, partners, overlaps, scores } = data.detections;
  if (shape < 0) return `${fateOf(shape)} ${className(shape)}`;
  const kind = kindNames[kinds[shape]].replace("both", "class and localisation");
  const fate = kinds[shape] < TRUE_POSITIVE ? `${kind} error` : kind;
  const words = [`${fate}: ${className(shape)} ${figure(scores[shape])}`];
  if (shape >= keptCount()) words.push(fateOf(shape));
  if (partners[shape] !== NONE) {
    words.push(
      `${data.measure} ${(overlaps[shape] / 100).toFixed(2)} with ${className(~partners[shape])}`,
    );
  }
  return words.join(", ");
}

// A square around the shapes, with some of their surroundings.
function frameAround(image, shapes) {
  const boxes = shapes.map(boxOf);
  const whole = wholeImage(image).slice(2);
  const spans = [0, 1].map((axis) => [
    Math.max(0, Math.min(...boxes.map((box) => box[axis]))),
    Math.min(whole[axis], Math.max(...boxes.map((box) => box[axis] + box[axis + 2]))),
  ]);
  const longest = Math.max(...spans.map(([low, high]) => high - low));
  const side = Math.min(
    Math.max(1.5 * longest, 64 * data.images.xSteps[image]),
    Math.max(...whole),
  );
  const corner = spans.map(([low, high], axis) =>
    side > whole[axis]
      ? (whole[axis] - side) / 2
      : Math.max(0, Math.min((low + high - side) / 2, whole[axis] - side)),
  );
  return [...corner, side, side];
}
