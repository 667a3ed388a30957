// A walkthrough from Python's `walks.shown`, in the walkthrough page's own viewer.
//
//   const walk = new Walk(element, { onStep(index), onResize(), button })   the element needs a height
//   ask({ ..., ...walk.request(graph) })     `graph` is any text that changes when the graph does,
//   walk.show(reply.walk, graph, step)       so that new numbers alone keep the layout. `step` is optional
//
// An element with the class "graph-only" shows no step and no controls.

class Walk {
  viewer = null;
  #laidOut = null;
  #isLoading = false;

  constructor(element, { onStep, onResize, button } = {}) {
    Object.assign(this, { element, button });
    element.classList.add("walk");
    element.append(h("p", { class: "hint", say: "no_graph_yet" }));
    element.addEventListener("step", ({ detail }) => {
      this.#tighten();
      if (!this.#isLoading) onStep?.(detail);
    });
    let timer;
    new ResizeObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(() => this.viewer && this.#isVisible && !this.#fits && onResize?.(), 150);
    }).observe(element);
  }

  // Slots keep their width as numbers change, so in a wide font the longest are set closer.
  #tighten() {
    for (const text of this.element.querySelectorAll(".number text")) {
      const { length } = text.textContent;
      text.style.letterSpacing = "";
      const over = length > 8 ? text.getComputedTextLength() + 2 - text.parentNode.querySelector("rect").width.baseVal.value : 0;
      if (over > 0) text.style.letterSpacing = `${-over / length}px`;
    }
  }

  get #isVisible() {
    return this.element.clientWidth > 0;
  }

  get isAtEnd() {
    return this.viewer.index === this.viewer.data.steps.length - 1;
  }

  // What the viewer may leave for the picture: beside the step, or above it. Where 12 px of text
  // will do, a room counts as larger. Pictures lose 28 px of their margins.
  get #rooms() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const beside = [width - Math.max(0.34 * width, 336), height - 90];
    const above = [width, 0.64 * height - 90];
    const isUpright = width < 640 || width < height;
    const rooms = this.#isGraphOnly ? [[width, height - 50]] : isUpright ? [above] : height < 560 ? [beside] : [beside, above];
    const isLarge = innerWidth >= 1200 && innerHeight >= 560;
    return rooms.map((room) => room.map((side) => Math.max(100, Math.round((side + 20) * (isLarge ? 1 : 14 / 12)))));
  }

  get #isGraphOnly() {
    return this.element.classList.contains("graph-only");
  }

  get #fits() {
    return this.#laidOut.room.every((side, at) => Math.abs(side / this.#rooms[0][at] - 1) < 0.15);
  }

  request(graph) {
    const stays = this.viewer && this.#laidOut.graph === graph && this.#fits;
    return stays ? { placed: this.viewer.data.layouts[this.viewer.layout].placed } : { rooms: this.#rooms };
  }

  show(data, graph, step = this.viewer?.index ?? 0, { follows = false } = {}) {
    const isNew = !this.viewer || this.#laidOut.graph !== graph || !this.#fits;
    if (isNew) this.#laidOut = { graph, room: this.#rooms[0] };
    step = Math.max(0, Math.min(Math.trunc(step) || 0, data.steps.length - 1));
    this.#isLoading = true;
    if (this.viewer) {
      Object.assign(this.viewer, { index: step, layout: Math.min(this.viewer.layout, data.layouts.length - 1) });
      this.viewer.load(data, !isNew);
      if (follows) this.viewer.refresh();
    } else this.#mount(data, step);
    this.#isLoading = false;
  }

  // At the end, a button that starts over takes the place of Next.
  #mount(data, step) {
    this.viewer = stepgrad.mount(this.element, data, { step, keys: this.#keys, screen: SCREEN });
    const again = h("button", { class: "main again", say: "from_start", onclick: () => this.viewer.go(0) });
    this.element.querySelector(".v-next").after(again);
    if (this.button) again.parentNode.append(this.button);
  }

  // The whole page's keys, while this walkthrough is in sight and no dialog is open.
  get #keys() {
    const listens = () => this.#isVisible && !this.#isGraphOnly && !document.querySelector("dialog[open]");
    return { addEventListener: (type, act, options) => addEventListener(type, (event) => listens() && act(event), options) };
  }
}

const SCREEN = {
  get clientWidth() { return innerWidth; },
  get clientHeight() { return innerHeight; },
};
