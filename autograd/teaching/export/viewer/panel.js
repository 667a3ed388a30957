// The step's words and equations. Nobody should have to scroll, so a long step gets smaller type,
// down to a limit, and past that it comes in parts.

const SAMPLES = 40;
const SMALLEST = 8; // pixels, for a single matrix that would otherwise be cut off

class Panel {
  parts = [[]];
  part = 0;

  constructor(element) {
    this.element = element;
  }

  write(html) {
    this.element.innerHTML = html;
    this.section = this.element.firstElementChild;
    this.count = this.section.querySelector(".phase").appendChild(document.createElement("b"));
  }

  get #isTooTall() {
    return this.element.scrollHeight > this.element.clientHeight;
  }

  // The room that `steps` need here at this size of type: the height that holds most of them,
  // and the width of the widest matrix. A few dozen stand for all.
  needs(steps, size) {
    const probe = this.element.appendChild(document.createElement("div"));
    const every = Math.ceil(steps.length / SAMPLES);
    probe.className = "v-probe";
    probe.style.fontSize = `${size}px`;
    probe.innerHTML = steps.filter((x, at) => at % every === 0 || at === steps.length - 1).map((x) => x.html).join("");
    const heights = [...probe.children].map((x) => x.offsetHeight).sort((a, b) => a - b);
    const width = Math.max(0, ...all(probe, ".matrix").map((x) => x.scrollWidth));
    probe.remove();
    return { height: heights[Math.floor(0.85 * heights.length)] + 1.2 * size, width: width + 7 * size };
  }

  fit(full, least) {
    const { section } = this;
    const equations = all(section, ".equation");
    const isTooWide = (x) => x.scrollWidth > x.clientWidth + 1;
    const shrink = (element, from, to, needs) => {
      for (let size = from; size > to && needs(); ) element.style.fontSize = `${(size = Math.max(to, 0.94 * size))}px`;
    };
    const shrinkAlone = (x, needs) => shrink(x, parseFloat(getComputedStyle(x).fontSize), SMALLEST, needs);
    for (const element of [section, ...equations]) element.style.fontSize = "";
    for (const equation of equations) equation.classList.remove("tight");
    this.element.style.overflowY = ""; // a scroll bar would take room that is being measured
    this.pieces = [];
    this.count.textContent = "";
    this.#only([]);
    shrink(section, full, least, () => this.#isTooTall || equations.some(isTooWide));
    for (const equation of equations.filter(isTooWide)) {
      equation.classList.add("tight");
      shrinkAlone(equation, () => isTooWide(equation));
    }
    this.parts = [[]];
    if (!this.#isTooTall) return;

    this.count.textContent = "1/2";
    this.pieces = all(section, ".side, .note").filter((x) => !x.closest("[hidden]"));
    const fits = (pieces) => (this.#only(pieces), !this.#isTooTall);
    const add = (pieces) => {
      const last = this.parts.at(-1);
      if (!last.length || fits([...last, ...pieces])) last.push(...pieces);
      else this.parts.push(pieces);
    };
    for (const whole of all(section, ".equation, .note")) {
      const pieces = this.pieces.filter((x) => whole.contains(x));
      if (pieces.length < 2 || fits(pieces)) {
        if (pieces.length) add(pieces);
        continue;
      }
      for (const side of pieces.slice(1)) shrinkAlone(whole, () => !fits([side]));
      for (const side of pieces.slice(1)) add([side]);
    }
  }

  // An equation that goes on in another part repeats its left side.
  #only(pieces) {
    for (const element of all(this.section, ".elsewhere")) element.classList.remove("elsewhere");
    if (!this.pieces.length) return;
    for (const element of all(this.section, ".group, .equation, .side:not(:first-child), .note")) {
      element.classList.toggle("elsewhere", !pieces.some((x) => element.contains(x)));
    }
  }

  turnTo(part) {
    this.part = clamp(0, part, this.parts.length - 1);
    this.#only(this.parts[this.part]);
    this.count.textContent = this.parts.length > 1 ? `${this.part + 1}/${this.parts.length}` : "";
    this.element.style.overflowY = "";
    if (this.#isTooTall) this.element.style.overflowY = "auto";
    this.element.scrollTop = 0;
  }

  // Negative if the step is in one part.
  partWith(element) {
    return this.parts.findIndex((pieces) => pieces.some((x) => x.contains(element) || element.contains(x)));
  }

  get hasMore() {
    return this.part < this.parts.length - 1;
  }
}
