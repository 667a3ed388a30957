// A walkthrough from Python's `walks.shown`, in the walkthrough page's own viewer.
//
//   const walk = new Walk(element, { onStep(index), onResize() })     the element needs a height
//   ask({ ..., ...walk.request(graph) })     `graph` is any text that changes when the graph does,
//   walk.show(reply.walk, graph, step)       so that new numbers alone keep the layout. `step` is optional

class Walk {
  viewer = null;
  #laidOut = null;
  #isLoading = false;

  constructor(element, { onStep, onResize } = {}) {
    this.element = element;
    element.classList.add("walk");
    element.addEventListener("step", ({ detail }) => this.#isLoading || onStep?.(detail));
    let timer;
    new ResizeObserver(() => {
      clearTimeout(timer);
      timer = setTimeout(() => this.viewer && this.#isVisible && !this.#fits && onResize?.(), 150);
    }).observe(element);
  }

  get #isVisible() {
    return this.element.clientWidth > 0;
  }

  // What the viewer will leave for the picture. Where 12 px of text will do, it counts as larger.
  get #room() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const isUpright = width < 640 || width < height;
    const room = isUpright ? [width, 0.66 * height - 140] : [width - Math.max(0.34 * width, 336), height - 90];
    const isLarge = innerWidth >= 1200 && innerHeight >= 560;
    return room.map((side) => Math.max(100, Math.round((side + 28) * (isLarge ? 1 : 14 / 12))));
  }

  get #fits() {
    return this.#laidOut.room.every((side, at) => Math.abs(side / this.#room[at] - 1) < 0.15);
  }

  request(graph) {
    const stays = this.viewer && this.#laidOut.graph === graph && this.#fits;
    return stays ? { placed: this.viewer.data.layouts[this.viewer.layout].placed } : { room: this.#room };
  }

  show(data, graph, step = this.viewer?.index ?? 0) {
    if (!this.viewer || this.#laidOut.graph !== graph || !this.#fits) this.#laidOut = { graph, room: this.#room };
    // The viewer keeps its layout's place in the list, so a list of one must fill that place.
    if (this.viewer && data.layouts.length === 1) this.viewer.layout = 0;
    step = Math.max(0, Math.min(Math.trunc(step) || 0, data.steps.length - 1));
    this.#isLoading = true;
    if (this.viewer) this.viewer.load(data);
    else this.viewer = stepgrad.mount(this.element, data, { step, keys: this.#keys, screen: SCREEN });
    if (this.viewer.index !== step) this.viewer.go(step);
    this.#isLoading = false;
  }

  // The whole page's keys, while this walkthrough is in sight and no dialog is open.
  get #keys() {
    const listens = () => this.#isVisible && !document.querySelector("dialog[open]");
    return { addEventListener: (type, act, options) => addEventListener(type, (event) => listens() && act(event), options) };
  }
}

const SCREEN = {
  get clientWidth() { return innerWidth; },
  get clientHeight() { return innerHeight; },
};
