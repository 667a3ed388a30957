// Small helpers. A box is { x, y, width, height } in the picture's units.

const clamp = (least, number, most) => Math.max(least, Math.min(most, number));
const append = (map, key, item) => (map.get(key) ?? map.set(key, []).get(key)).push(item);
const all = (within, selector) => [...within.querySelectorAll(selector)];
const leastBy = (items, cost) => items.map((x) => [cost(x), x]).reduce((a, b) => (b[0] < a[0] ? b : a), [Infinity])[1];

function svgElement(name, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const key in attributes) element.setAttribute(key, attributes[key]);
  return element;
}

const right = (box) => box.x + box.width;
const bottom = (box) => box.y + box.height;
const middle = (box) => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
const dot = ({ x, y }) => ({ x, y, width: 0, height: 0 });
const grown = ({ x, y, width, height }, by) => ({ x: x - by, y: y - by, width: width + 2 * by, height: height + 2 * by });
const holds = (a, b) => a.x <= b.x && a.y <= b.y && right(a) >= right(b) && bottom(a) >= bottom(b);
const touches = (a, b) => a.x < right(b) && b.x < right(a) && a.y < bottom(b) && b.y < bottom(a);
const fitsIn = (box, room) => box.width <= room.width && box.height <= room.height;
const gap = (a, b) => Math.hypot(Math.max(0, a.x - right(b), b.x - right(a)), Math.max(0, a.y - bottom(b), b.y - bottom(a)));
const viewBox = (box) => `${box.x} ${box.y} ${box.width} ${box.height}`;

function union(a, b) {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  return { x, y, width: Math.max(right(a), right(b)) - x, height: Math.max(bottom(a), bottom(b)) - y };
}

// `box` moved the least that puts it inside `outer` or, where it is the larger, centred on it.
function movedInto(box, outer) {
  const along = (at, size) =>
    box[size] > outer[size]
      ? outer[at] + (outer[size] - box[size]) / 2
      : clamp(outer[at], box[at], outer[at] + outer[size] - box[size]);
  return { x: along("x", "width"), y: along("y", "height"), width: box.width, height: box.height };
}
