// Which part of the picture is in sight: all of it if that can be read, and otherwise the step.

const EDGE = 7; // the room for a halo, in the picture's units
const TRIM = 14; // of the margin that a picture has for paper
const MOST_PINS = 4;
const GLIDE = 180; // milliseconds

class Camera {
  #chosen = null; // the reader's own scale, which lasts from step to step
  #glide = 0;

  constructor(stage, map) {
    Object.assign(this, { stage, map });
  }

  // `scales` are the least at which the whole can be read, the one to follow at, and the most.
  watch(drawing, scales) {
    Object.assign(this, { drawing, scales, marks: null });
  }

  get #room() {
    const { width, height } = this.stage.getBoundingClientRect();
    return { width: width || 1, height: height || 1 };
  }

  get #whole() {
    const [room, page] = [this.#room, grown(this.drawing.page, -TRIM)];
    return Math.min(room.width / page.width, room.height / page.height, this.scales.most);
  }

  get scale() {
    return this.#room.width / this.view.width;
  }

  #sized(scale, about) {
    const [width, height] = [this.#room.width / scale, this.#room.height / scale];
    return { x: about.x - width / 2, y: about.y - height / 2, width, height };
  }

  // Bring `subject` into sight, and stay still if it is there already.
  follow(subject, glides = false) {
    Object.assign(this, { subject, isMoved: false });
    const { drawing, scales } = this;
    const page = grown(drawing.page, -TRIM);
    const close = this.#closeScale();
    const scale = Math.max(this.#whole, this.#chosen ?? (this.#whole >= scales.least ? 0 : close));
    if (scale === this.#whole) return this.#look(this.#sized(scale, middle(page)), glides);
    const placed = (about) => movedInto(movedInto(this.#sized(scale, about), grown(drawing.core, EDGE)), page);
    const still = placed(middle(this.view ?? page));
    const wanted = this.#wanted(still);
    const slack = Math.min(still.width - wanted.width, still.height - wanted.height) / 6;
    const first = holds(still, grown(wanted, slack)) ? still : placed(middle(wanted));
    // With the subject in a corner, there may be room for pins that found none.
    const corners = [wanted.x, right(wanted) - first.width].flatMap((x) =>
      [wanted.y, bottom(wanted) - first.height].map((y) => ({ ...first, x, y })));
    let best = this.#pinned(first);
    for (const view of corners) {
      if (best.lost && best.lost <= MOST_PINS) best = leastBy([best, this.#pinned(view)], (x) => x.lost);
    }
    this.#look(best.view, glides, best.pins);
  }

  // The same step with new numbers: a view that the reader has moved stays where they put it.
  stay(subject) {
    if (!this.isMoved) return this.follow(subject);
    this.subject = subject;
    this.#look(this.view);
  }

  // A large node, such as a layer, may need the smallest type to be seen whole.
  #closeScale() {
    const [room, [width, height]] = [this.#room, this.scales.largest];
    const fitting = Math.min(room.width / (width + 2 * EDGE + 1), room.height / (height + 2 * EDGE + 1));
    return clamp(this.scales.least, fitting, this.scales.close);
  }

  // As much of the subject as fits in `room`. Of a node too large for it, the lit numbers.
  #wanted(room) {
    const boxOf = (element) => grown(this.drawing.box(element), EDGE);
    const pieces = (node) => (fitsIn(boxOf(node), room) ? [node] : [...all(node, ".number.lit"), ...all(node, "text")]);
    let wanted;
    for (const rank of this.subject.ranks) {
      const boxes = rank.flatMap(pieces).map(boxOf);
      const first = (wanted ??= boxes[0] ?? boxOf(rank[0]));
      for (const box of boxes.sort((a, b) => gap(a, first) - gap(b, first))) {
        if (fitsIn(union(wanted, box), room)) wanted = union(wanted, box);
      }
    }
    return wanted;
  }

  #look(view, glides = false, pins = []) {
    const [from, start, { svg }] = [this.view, performance.now(), this.drawing];
    this.view = view;
    cancelAnimationFrame(this.#glide);
    const frame = () => {
      const left = glides && from ? Math.max(0, 1 - (performance.now() - start) / GLIDE) ** 2 : 0;
      const now = Object.keys(view).map((key) => [key, view[key] + (left && left * (from[key] - view[key]))]);
      svg.setAttribute("viewBox", viewBox(Object.fromEntries(now)));
      if (left) this.#glide = requestAnimationFrame(frame);
    };
    glides &&= !matchMedia("(prefers-reduced-motion: reduce)").matches;
    frame();
    svg.querySelector(".pins")?.remove();
    for (const text of all(svg, ".cut")) text.classList.remove("cut");
    const isWhole = holds(grown(view, 1), grown(this.drawing.page, -TRIM));
    const layer = svg.appendChild(svgElement("g", { class: "pins", "aria-hidden": true }));
    for (const pin of pins) this.#pin(layer, pin);
    if (!isWhole) this.#hideCutTexts(pins);
    this.map.style.display = isWhole ? "none" : "";
    if (!isWhole) this.#drawMap();
  }

  // The far end of a long edge is shown as a copy, near where the edge leaves the view.
  // `lost` counts the nodes that stay out of sight, and a tenth for each pin that covers a weight.
  #pinned(view) {
    const { drawing } = this;
    const pins = [];
    const { nodes, passed } = this.subject;
    const covered = (place) => passed.filter((x) => touches(drawing.box(x), place)).length;
    const missing = nodes.filter((x) => !holds(view, drawing.box(x)));
    const taken = nodes.filter((x) => !missing.includes(x)).map((x) => grown(drawing.box(x), 2));
    const shares = Array.from({ length: 41 }, (_, at) => at / 40);
    for (const node of missing.length > MOST_PINS ? [] : missing) {
      const card = grown(drawing.box(node), 5);
      if (!fitsIn(card, grown(view, -2))) continue;
      const line = this.subject.lines.get(node);
      const exit = (line && shares.map(line).find((x) => holds(view, x))) ?? movedInto(dot(middle(card)), view);
      const places = shares.flatMap((across) =>
        shares.map((down) => ({
          ...card,
          x: view.x + 2 + across * (view.width - card.width - 4),
          y: view.y + 2 + down * (view.height - card.height - 4),
        })));
      const free = places.filter((place) => !taken.some((box) => touches(box, place)));
      const place = leastBy(free, (x) => gap(dot(middle(x)), exit) + covered(x) * view.width);
      if (!place) continue;
      taken.push(grown(place, 2));
      pins.push({ node, card, place, exit });
    }
    return { view, pins, lost: missing.length - pins.length + pins.filter((x) => covered(x.place)).length / 10 };
  }

  #pin(layer, { node, card, place, exit }) {
    const [copy, from] = [node.cloneNode(true), movedInto(exit, place)];
    copy.removeAttribute("tabindex");
    copy.setAttribute("transform", `translate(${place.x - card.x} ${place.y - card.y})`);
    layer.prepend(svgElement("line", { x1: from.x, y1: from.y, x2: exit.x, y2: exit.y }));
    layer.append(svgElement("rect", { ...place, rx: 9 }), copy);
  }

  // Half a number reads as another number.
  #hideCutTexts(pins) {
    const { drawing, view } = this;
    const isCut = (box) => touches(view, box) && (!holds(view, box) || pins.some((x) => touches(x.place, box)));
    for (const text of drawing.texts.filter((x) => isCut(drawing.box(x)))) text.classList.add("cut");
  }

  #drawMap() {
    const { drawing, map } = this;
    if (!this.marks) {
      this.marks = new Map(drawing.parts.map((x) => [x, svgElement("rect", { ...drawing.box(x), rx: 12 })]));
      const lines = all(drawing.svg, ".edge > path:first-of-type").map((x) => x.getAttribute("d"));
      map.replaceChildren(svgElement("path", { d: lines.join("") }), ...this.marks.values(), svgElement("rect", { class: "sight" }));
      map.setAttribute("viewBox", viewBox(drawing.page));
      map.style.setProperty("--shape", drawing.page.width / drawing.page.height);
    }
    const lit = new Set(this.subject.ranks[0]);
    for (const [part, mark] of this.marks) mark.classList.toggle("here", lit.has(part) || part.matches(".lit"));
    const { width, height } = drawing.page;
    const sight = { ...this.view, width: Math.min(width, this.view.width), height: Math.min(height, this.view.height) };
    for (const [key, number] of Object.entries(movedInto(sight, drawing.page))) map.lastChild.setAttribute(key, number);
  }

  // What the reader asks for

  fit() {
    this.#chosen = 0;
    this.follow(this.subject, true);
  }

  closeUp() {
    this.#chosen = this.#whole < this.scales.least ? null : 1.5 * this.#whole;
    this.follow(this.subject, true);
  }

  zoom(factor, about = middle(this.view)) {
    const scale = Math.min(this.scale * factor, 4 * this.scales.most);
    if (scale <= this.#whole) return this.fit();
    const [centre, by] = [middle(this.view), this.scale / scale];
    this.#chosen = scale;
    this.isMoved = true;
    this.#look(this.#sized(scale, { x: about.x + (centre.x - about.x) * by, y: about.y + (centre.y - about.y) * by }));
  }

  pan(across, down) {
    const centre = middle(this.view);
    this.centre({ x: centre.x - across / this.scale, y: centre.y - down / this.scale });
  }

  centre(point) {
    this.isMoved = true;
    this.#look(this.#sized(this.scale, movedInto(dot(point), this.drawing.page)));
  }

  reveal(element) {
    const box = this.drawing.box(element);
    if (!holds(this.view, box)) this.centre(middle(box));
  }
}
