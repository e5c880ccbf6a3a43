// The crops of the examples, the list of images, and the viewer that both open.
const CROP_PIXELS = 190;
const TILE_PIXELS = 290;
const MOST_ON_A_TILE = 20;
const MOST_IN_THE_VIEWER = 3000;
const LABELS_ON_A_TILE = 3;

const hasThumbnails = () => !data.images.folder && Object.keys(data.images.urls).length > 0;

// An example's own shape, last, after those that explain it; and what to say about it.
function explain(view, place) {
  const { objects, detections, issues } = data;
  const example = view.examples.all[place];
  const issue = view.examples.issues[place];
  const image = ofExample(example, "images");
  const orNull = (index, shape) => (index === NONE ? null : shape);
  let others;
  let text = describe(example);
  if (issue !== undefined) {
    others = [
      orNull(issues.detections[issue], issues.detections[issue]),
      orNull(issues.others[issue], ~issues.others[issue]),
    ];
    text = `${issues.kindNames[issues.kinds[issue]]}: ${issues.evidence[issue]}`;
  } else if (example >= 0) {
    others = [orNull(detections.partners[example], ~detections.partners[example])];
  } else {
    const near = view.takers[~example] === NONE ? objects.closest[~example] : view.takers[~example];
    others = [orNull(near, near)];
    if (near !== NONE)
      text += `; ${className(near)} ${figure(detections.scores[near])} is near${near < keptCount() ? "" : ", below the threshold"}`;
    if (isFound(~example)) text = `${describe(example)}, score ${figure(detections.scores[near])}`;
  }
  if (example < 0 && objects.ids[~example] !== null) text += ` (id ${objects.ids[~example]})`;
  return {
    image,
    text,
    shapes: [...others.filter((one) => one !== null && one !== example), example],
  };
}

function tile(key, scene, open, ...captions) {
  const button = html("button", { "data-key": key, click: open }, scene);
  return html("figure", {}, button, html("figcaption", {}, ...captions));
}

function showExamples(pages, view) {
  let { places } = view.examples;
  if (hasThumbnails()) {
    const isPictured = new Uint8Array(data.images.ids.length);
    for (const image of Object.keys(data.images.urls)) isPictured[image] = 1;
    const [first, rest] = [[], []];
    for (const at of places)
      (isPictured[ofExample(view.examples.all[at], "images")] ? first : rest).push(at);
    places = first.concat(rest);
  }
  const tiles = pages.take(places).map((place, at) => {
    const { image, text, shapes } = explain(view, place);
    // A small shape is not to be lost beside a large neighbour.
    const isComparable = (shape) =>
      Math.max(...boxOf(shape).slice(2)) <= 3 * Math.max(...boxOf(shapes.at(-1)).slice(2));
    const scene = draw(
      image,
      frameAround(
        image,
        shapes.filter((one) => one === shapes.at(-1) || isComparable(one)),
      ),
      CROP_PIXELS,
      shapes,
      () => "named",
    );
    const open = () =>
      viewer.open(view, places.length, at, (index) => explain(view, places[index]));
    return tile(at, scene, open, text, html("span", { class: "quiet" }, imageName(image)));
  });
  replace(byId("crops"), tiles);
  byId("example-count").textContent = whole(places.length);
}

// Each example's image, which is also added to the `counts`.
function imagesOf(all, places, ofObjects, ofDetections, counts) {
  const owners = new Int32Array(places.length);
  for (let at = 0; at < places.length; at++) {
    const one = all[places[at]];
    owners[at] = one < 0 ? ofObjects[~one] : ofDetections[one];
    counts[owners[at]]++;
  }
  return owners;
}

function showImages(pages, view) {
  const { all, places } = view.examples;
  const counts = new Int32Array(data.images.ids.length);
  const owners = imagesOf(all, places, data.objects.images, data.detections.images, counts);
  const wanted = byId("image-search").value.trim().toLowerCase();
  const slices = filters.attribute?.images;
  const images = Array.from(counts.keys())
    .filter((image) => !slices || slices[image] === filters.slice)
    .filter(
      (image) =>
        !wanted ||
        data.images.ids[image].toLowerCase() === wanted ||
        imageName(image).toLowerCase().includes(wanted),
    )
    .sort((a, b) => counts[b] - counts[a]);
  const shown = pages.take(images);
  const room = new Uint8Array(counts.length);
  const drawn = {};
  for (const image of shown) [room[image], drawn[image]] = [MOST_ON_A_TILE, []];
  for (let at = 0; at < owners.length; at++) {
    if (!room[owners[at]]) continue;
    room[owners[at]]--;
    drawn[owners[at]].push(all[places[at]]);
  }
  const tiles = shown.map((image, at) => {
    const named = drawn[image].slice(0, LABELS_ON_A_TILE);
    const [, , width, height] = wholeImage(image);
    const pixels = Math.min(TILE_PIXELS, (0.75 * TILE_PIXELS * width) / height);
    const scene = draw(image, wholeImage(image), pixels, drawn[image], (one) =>
      named.includes(one) ? "named" : "unnamed",
    );
    const open = () =>
      viewer.open(view, images.length, at, (index) => ({
        image: images[index],
        text: "",
        shapes: [],
      }));
    return tile(
      at,
      scene,
      open,
      html("b", {}, imageName(image)),
      html("span", { class: "quiet" }, counted(counts[image], "example")),
    );
  });
  replace(byId("tiles"), tiles);
  byId("image-count").textContent = whole(images.length);
}

const viewer = {
  // `itemAt` gives the image, the text and the shapes to stress for each of `count` items.
  open(view, count, index, itemAt) {
    Object.assign(this, { view, count, index, itemAt });
    byId("viewer").showModal();
    byId("next").focus();
    this.step(0);
  },

  step(by) {
    this.index = (this.index + by + this.count) % this.count;
    this.item = this.itemAt(this.index);
    const { image, text } = this.item;
    byId("viewer-title").textContent = `${imageName(image)} (id ${data.images.ids[image]})`;
    byId("viewer-place").textContent = `${whole(this.index + 1)} of ${whole(this.count)}`;
    byId("viewer-text").textContent = text;
    byId("viewer-note").textContent =
      data.images.notes[image] ?? (urlOf(image) ? "" : data.withoutPicture);
    this.zoom(null);
    if (data.images.folder && urlOf(image)) this.check(image);
  },

  // Only the browser sees a linked file.
  check(image) {
    const { widths, heights, areSized, areNominal, xSteps, ySteps, notes } = data.images;
    const note = (text) =>
      this.item.image === image && (byId("viewer-note").textContent = notes[image] = text);
    const load = ({ target: { naturalWidth: width, naturalHeight: height } }) => {
      if (areNominal[image]) {
        // The labels are fractions of the sides.
        xSteps[image] *= width / widths[image];
        ySteps[image] *= height / heights[image];
      }
      if (areNominal[image] || !areSized[image]) {
        [widths[image], heights[image], areSized[image], areNominal[image]] = [width, height, 1, 0];
        this.zoom(null);
      } else if (width !== widths[image] || height !== heights[image]) {
        note(
          `The file is ${width} by ${height} pixels, but the ground truth says ${widths[image]} by ${heights[image]}.`,
        );
      }
    };
    const error = () => note("The file is not in the image folder, or the browser cannot show it.");
    html("img", { load, error, src: urlOf(image) });
  },

  // `centre` is a point of the image to enlarge, or null for all of it.
  zoom(centre) {
    const { image, shapes: stressed } = this.item;
    const [, , width, height] = wholeImage(image);
    const corner = (at, side) => Math.max(0, Math.min(at - side / 8, 0.75 * side));
    const frame = centre
      ? [corner(centre[0], width), corner(centre[1], height), width / 4, height / 4]
      : wholeImage(image);
    this.isZoomed = Boolean(centre);
    const shapes = [];
    for (let one = data.objects.starts[image]; one < data.objects.starts[image + 1]; one++)
      shapes.push(~one);
    for (let one = 0, kept = keptCount(); one < kept; one++) {
      if (data.detections.images[one] === image) shapes.push(one);
    }
    if (shapes.length > MOST_IN_THE_VIEWER) {
      byId("viewer-note").textContent =
        `Only ${whole(MOST_IN_THE_VIEWER)} of ${whole(shapes.length)} shapes are drawn.`;
    }
    const isInFrame = ([x, y, w, h]) =>
      x <= frame[0] + frame[2] &&
      x + w >= frame[0] &&
      y <= frame[1] + frame[3] &&
      y + h >= frame[1];
    const others = shapes
      .filter((one) => !stressed.includes(one) && isInFrame(boxOf(one)))
      .slice(0, MOST_IN_THE_VIEWER);
    const styleOf = (one) =>
      stressed.includes(one) ? "named stressed" : this.view.marks(one) === CHOSEN ? "" : "faded";
    const stage = byId("stage");
    const pixels = Math.min(stage.clientWidth, (stage.clientHeight * width) / height);
    stage.replaceChildren(draw(image, frame, pixels, [...others, ...stressed], styleOf));
    stage.classList.toggle("zoomed", this.isZoomed);
  },

  toggleZoom(point) {
    const [x, y, width, height] = this.item.shapes.length
      ? boxOf(this.item.shapes.at(-1))
      : wholeImage(this.item.image);
    this.zoom(this.isZoomed ? null : (point ?? [x + width / 2, y + height / 2]));
  },

  listen() {
    const actions = {
      ArrowLeft: () => this.step(-1),
      ArrowRight: () => this.step(1),
      z: () => this.toggleZoom(),
      Z: () => this.toggleZoom(),
    };
    byId("previous").addEventListener("click", actions.ArrowLeft);
    byId("next").addEventListener("click", actions.ArrowRight);
    byId("close").addEventListener("click", () => byId("viewer").close());
    byId("viewer").addEventListener(
      "keydown",
      (event) => event.ctrlKey || event.metaKey || actions[event.key]?.(),
    );
    byId("stage").addEventListener("click", ({ clientX, clientY }) => {
      const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(
        byId("stage").firstChild.getScreenCTM().inverse(),
      );
      this.toggleZoom([x, y]);
    });
  },
};
