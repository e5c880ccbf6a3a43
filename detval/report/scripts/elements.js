// Building the document.
const byId = (id) => document.getElementById(id);
const whole = (count) => String(count).replace(/\B(?=(\d{3})+$)/g, ",");
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const isDefined = (value) => value !== null && value !== undefined && !Number.isNaN(value);
const signed = (value) => (isDefined(value) && value >= 0 ? "+" : "") + figure(value);

// An exact half goes to the even digit, as everywhere else in detval.
function figure(value) {
  if (!isDefined(value)) return "n/a";
  const isHalf = Math.abs(value * 16) % 2 === 1;
  return (isHalf ? (2 * Math.round(value * 500)) / 1000 : value).toFixed(3);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("pr-chart").namespaceURI, tag), attributes, children);

// The keyboard's focus passes to the new element with the same key.
function replace(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (key) parent.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

// A list of which only the start is in the document, until its button asks for more.
class Pages {
  constructor(id, size, redraw, first = size) {
    Object.assign(this, { first, limit: first, more: byId(`${id}-more`) });
    this.more.addEventListener("click", () => {
      const shown = this.limit;
      this.limit += size;
      redraw();
      // The keyboard goes on from the first new item, and this button may be gone.
      const items = byId(id).querySelectorAll("figure button, tbody button");
      items[shown]?.focus({ preventScroll: true });
    });
  }

  rewind() {
    this.limit = this.first;
  }

  take(items, total = items.length) {
    this.more.hidden = total <= this.limit;
    this.more.textContent = `Show more (${whole(Math.max(total - this.limit, 0))} left)`;
    return Array.from(items.slice(0, this.limit));
  }
}
