// One picture from Python. Steps only switch classes and digits, so nothing in it can move.

const PART = ".node, .block";
const FEW_EDGES = 8;
const keysOf = (element) => element.dataset.key.split(" ");
const changedBy = (step) => [...step.settles, ...Object.keys(step.partial), ...Object.keys(step.replaces)];

class Drawing {
  #elements = new Map();
  #core;
  #boxes = new Map();
  #stepsAbout = new Map();

  // `steps` are all the walkthrough's; those of pass number `picture` belong to this one.
  constructor(stage, source, steps, picture) {
    stage.innerHTML = source;
    Object.assign(this, { svg: stage.querySelector("svg"), steps, picture });
    const { x, y, width, height } = this.svg.viewBox.baseVal;
    this.page = { x, y, width, height };
    this.parts = all(this.svg, PART);
    this.texts = all(this.svg, "text");
    this.numbers = all(this.svg, ".number").map((element) => {
      const text = element.querySelector("text");
      return { element, text, key: element.dataset.key, final: text.textContent };
    });
    for (const element of all(this.svg, "[data-key]")) {
      for (const key of keysOf(element)) append(this.#elements, key, element);
    }
    steps.forEach((step, index) => {
      if (step.picture !== picture) return;
      for (const key of [...step.subjects, ...changedBy(step)]) append(this.#stepsAbout, key, index);
    });
    this.#offerJumps();
  }

  #offerJumps() {
    this.svg.setAttribute("role", "group");
    for (const element of this.find([...this.#stepsAbout.keys()], ":not(.halo)")) {
      element.classList.add("jumps");
      if (!element.matches(PART)) continue;
      element.setAttribute("tabindex", 0);
      element.setAttribute("role", "button");
    }
  }

  find(keys, selector = "*") {
    return [...new Set(keys.flatMap((key) => this.#elements.get(key) ?? []))].filter((x) => x.matches(selector));
  }

  // A number's box is its slot, which stays the same whatever it shows.
  box(element) {
    if (!this.#boxes.has(element)) {
      const { x, y, width, height } = (element.closest(".number")?.querySelector("rect") ?? element).getBBox();
      this.#boxes.set(element, { x, y, width, height });
    }
    return this.#boxes.get(element);
  }

  // The graph without its titles, legend and notes.
  get core() {
    return (this.#core ??= all(this.svg, `:scope > :is(${PART}, .edge, .number)`).map((x) => this.box(x)).reduce(union));
  }

  // A gradient leads to the steps that add to it. Anything else leads to its node's steps in turn.
  stepsAt(target) {
    const element = target.closest(".grad.jumps, .local.jumps") ?? target.closest(".jumps:not(.number)") ?? target.closest(".jumps");
    return element ? keysOf(element).flatMap((key) => this.#stepsAbout.get(key) ?? []).sort((a, b) => a - b) : [];
  }

  // The picture after step `current`. With `secret`, what that step works out stays blank.
  paint(current, secret) {
    const shown = new Map();
    this.steps.slice(0, current + 1).forEach(({ partial, settles, replaces, picture }, index) => {
      if (picture !== this.picture) return;
      const blank = secret && index === current;
      for (const key in partial) shown.set(key, [blank ? "blank" : "partial", partial[key]]);
      for (const key of settles) shown.set(key, [blank ? "blank" : "final"]);
      for (const key in replaces) if (!blank) shown.set(key, ["final", replaces[key]]);
    });
    for (const { element, key, text, final } of this.numbers) {
      const [state, digits = final] = shown.get(key) ?? ["pending"];
      for (const name of ["pending", "partial", "blank"]) element.classList.toggle(name, name === state);
      const wanted = state === "pending" || state === "blank" ? "" : digits;
      if (text.textContent !== wanted) text.textContent = wanted;
    }
    for (const element of all(this.svg, ".lit")) element.classList.remove("lit");
    for (const element of this.find(this.steps[current].highlight)) element.classList.add("lit");
  }

  mark(keys) {
    for (const element of all(this.svg, ".marked")) element.classList.remove("marked");
    for (const element of this.find(keys, ".halo, .number")) element.classList.add("marked");
  }

  // A layer shows its formulas, which would answer a question on the rule.
  hideFormulas(hides) {
    for (const text of all(this.svg, ".block > text")) text.classList.toggle("veiled", hides && text.textContent.includes("="));
  }

  // What a step is about. `nodes` must be in sight, and `ranks` has them by importance: those whose
  // numbers it changes or lights, the others that it lights, and the ends of its edges. `lines`
  // leads from each end along its edge. The weights that are written on its edges are `passed`.
  subject(step) {
    const nodesOf = (keys, selector = `${PART}, .number`) => this.find(keys, selector).map((x) => x.closest(PART) ?? x);
    const [lines, passed] = [new Map(), new Set()];
    const edges = this.find(step.highlight, ".edge");
    for (const edge of edges) {
      const path = edge.querySelector("path");
      const length = path.getTotalLength();
      const forwards = (share) => dot(path.getPointAtLength(share * length));
      for (const line of [forwards, (share) => forwards(1 - share)]) {
        const end = line(0);
        lines.set(leastBy(this.parts, (x) => gap(this.box(x), end)), line);
      }
      for (const point of edges.length > FEW_EDGES ? [] : [0.5, 0.6, 0.7, 0.8].map(forwards)) {
        for (const part of this.parts) if (holds(this.box(part), point)) passed.add(part);
      }
    }
    const changed = nodesOf(changedBy(step)).sort((a, b) => b.matches(PART) - a.matches(PART));
    const lit = [changed, nodesOf(step.highlight, ".number"), nodesOf(step.highlight)];
    const nodes = [...new Set([...lit.flat(), ...lines.keys()])];
    const ranks = [...lit, [...passed], [...lines.keys()]].filter((x) => x.length);
    return { nodes, ranks: nodes.length ? ranks : [this.parts], lines, passed: [...passed] };
  }
}
