// mount(element, data, options) fills an element that has a height, and returns a Viewer.
//
//   options  step: the index to open at; keys: where to listen for keys (the element);
//            screen: the element whose size sets the smallest type (the viewer's own)
//   viewer   load(data), go(index), next(), back(), destroy(), index, data
//   events   "step" on the element, whenever a step is shown
//
// Any element with data-say="phrase" gets that phrase as its text. The viewer asks its Quiz:
//
//   decorate(section)  the step was written afresh: change it, and return what should have focus
//   reach              the furthest step that may be shown
//   isAsking           if true, the picture keeps this step's numbers blank
//   isChoosing         if true, it hides its formulas too
//   comesFirst         if true, a step that is cramped takes some of the picture's room
//   takesNext          if true, Next calls answer()
//   marked             the keys of the picture that its feedback points at
//   pressed(event)     whether it has used that key
//   loaded()           there is new data

const mount = (element, data, options = {}) => new Viewer(element, data, options);

const SKELETON = `
<nav class="v-controls">
  <button class="v-back" data-say="previous"></button>
  <button class="v-next main" data-say="next"></button>
  <button class="v-play" data-say="play"></button>
  <input class="v-slider" type="range" min="1" value="1" data-label="steps">
</nav>
<div class="v-side"><div class="v-step" aria-live="polite"></div><div class="v-footer" hidden></div></div>
<div class="v-graph">
  <h1 class="v-title"></h1>
  <div class="v-tools">
    <svg class="v-map" role="img" data-label="map"></svg>
    <div class="v-legend">
      <span><b class="pending">&nbsp;</b><span data-say="pending"></span></span>
      <span><b class="partial">0.5</b><span data-say="partial"></span></span>
      <span><b>0.5</b><span data-say="final"></span></span>
      <span class="v-hint" data-say="click_hint"></span>
    </div>
    <button class="v-zoom-out" data-label="zoom_out">−</button>
    <button class="v-zoom-in" data-label="zoom_in">+</button>
    <button class="v-close-up" data-say="close_up"></button>
    <button class="v-fit" data-say="fit"></button>
    <button class="v-full-screen" data-say="full_screen"></button>
  </div>
  <div class="v-stage" role="group" data-label="graph"></div>
</div>`;

class Viewer {
  #timer = null;
  #ended = new AbortController();
  #resizes = new ResizeObserver(() => this.#resized());

  constructor(element, data, { step = 0, keys = element, screen = element }) {
    element.innerHTML = `<div class="stepgrad viewer" tabindex="-1">${SKELETON}</div>`;
    Object.assign(this, { root: element.firstChild, index: step, data, screen });
    this.footer = this.#part("footer");
    this.panel = new Panel(this.#part("step"));
    this.camera = new Camera(this.#part("stage"), this.#part("map"));
    this.#listen(keys);
    this.quiz = new Quiz(this);
    this.load(data);
    this.#resizes.observe(this.root);
  }

  #part(name) {
    return this.root.querySelector(`.v-${name}`);
  }

  get words() {
    return this.data.words;
  }

  get #last() {
    return this.data.steps.length - 1;
  }

  // The step stays. So do the layout and the view, if only the numbers are new.
  load(data, isSameGraph) {
    const graph = ({ layouts, steps }) => `${layouts.length} ${steps.map((x) => x.subjects).join(" ")}`;
    const staysPut = this.drawing && (isSameGraph ?? graph(data) === graph(this.data));
    Object.assign(this, { data, drawing: null });
    this.root.lang = data.lang;
    this.#part("title").textContent = data.title;
    this.#part("slider").max = data.steps.length;
    this.#say();
    this.quiz.loaded();
    if (!staysPut) this.#arrange();
    this.#show(this.index, this.panel.part, { takesFocus: false, glides: false, follows: !staysPut });
  }

  destroy() {
    this.#pause();
    this.#ended.abort();
    this.#resizes.disconnect();
    this.root.remove();
  }

  #say() {
    for (const element of all(this.root, "[data-say]")) element.textContent = this.words[element.dataset.say];
    for (const element of all(this.root, "[data-label]")) {
      for (const name of ["aria-label", "title"]) element.setAttribute(name, this.words[element.dataset.label]);
    }
  }

  // The room

  // Choose the type, where the step goes, and the layout.
  #arrange() {
    const { root, data } = this;
    const { clientWidth: width, clientHeight: height } = root;
    const isUpright = width < 640 || width < height;
    this.size = `${width} ${height}`;
    this.em = clamp(14, isUpright ? Math.min(width / 45, 20) : Math.min(width / 80, height / 45), 48);
    this.least = this.screen.clientWidth >= 1200 && this.screen.clientHeight >= 560 ? 14 : 12;
    root.style.fontSize = `${this.em}px`;
    root.classList.toggle("narrow", width < 640);
    const shapes = isUpright ? ["upright"] : height < 560 ? ["beside"] : ["beside", "stacked"];
    const choices = shapes.flatMap((shape) => {
      root.dataset.shape = shape;
      const needs = this.panel.needs(data.steps, shape === "beside" ? this.#smallestType : 0.9 * this.em);
      root.style.setProperty(`--${shape}`, `${shape === "beside" ? needs.width : needs.height}px`);
      const room = this.camera.stage.getBoundingClientRect();
      return data.layouts.map((layout, at) => ({ shape, at, merit: this.#merit(layout, room) }));
    });
    choices.sort((a, b) => a.at - b.at); // the plainest layout wins a tie
    const best = leastBy(choices, (x) => -x.merit);
    root.dataset.shape = best.shape;
    this.layout = best.at;
  }

  get #smallestType() {
    return Math.max(this.least, 0.65 * this.em);
  }

  // Above 1 if all of it can be read, and more for type up to an em. Otherwise, the share in sight.
  #merit(layout, room) {
    const { least } = this.#scales(layout);
    const [across, down] = [room.width / (layout.size[0] - 2 * TRIM), room.height / (layout.size[1] - 2 * TRIM)];
    if (Math.min(across, down) >= least) return 1 + Math.min(across * layout.type, down * layout.type, this.em);
    const cramps = layout.largest[0] * least > room.width || layout.largest[1] * least > room.height;
    return Math.min(1, across / least) * Math.min(1, down / least) * (cramps ? 0.3 : 1);
  }

  #scales({ type, largest }) {
    const least = (this.least + 0.05) / type;
    return { least, close: Math.max(least, (0.8 * this.em) / type), most: (1.5 * this.em) / type, largest };
  }

  #resized() {
    if (this.size === `${this.root.clientWidth} ${this.root.clientHeight}`) return;
    this.#arrange();
    this.drawing = null;
    const typing = this.panel.section.contains(document.activeElement) ? document.activeElement : null;
    this.#fit(this.panel.part);
    if (typing) this.point(typing);
    this.#draw(false, true);
  }

  // Stepping

  #show(index, part, { takesFocus = true, glides = true, follows = true } = {}) {
    const hadFocus = this.root.contains(document.activeElement);
    this.index = clamp(0, index, Math.min(this.#last, this.quiz.reach));
    this.#part("slider").value = this.index + 1;
    this.panel.write(this.data.steps[this.index].html);
    const question = this.quiz.decorate(this.panel.section);
    this.#fit(part);
    this.#draw(glides, follows);
    if (question) this.point(question, takesFocus);
    const active = document.activeElement;
    if (hadFocus && !(this.root.contains(active) && active.getClientRects().length)) this.#takeKeys();
    this.root.dispatchEvent(new CustomEvent("step", { bubbles: true, detail: this.index }));
  }

  #fit(part) {
    const { root, panel } = this;
    root.classList.remove("roomy");
    panel.fit(this.em, this.#smallestType);
    const isCramped = panel.parts.length > 1 || parseFloat(panel.section.style.fontSize) < this.#smallestType + 0.5;
    if (this.quiz.comesFirst && isCramped) {
      root.classList.add("roomy");
      panel.fit(this.em, this.#smallestType);
    }
    this.#turnTo(part);
  }

  #turnTo(part) {
    this.panel.turnTo(part);
    const isOver = this.index === this.#last && !this.panel.hasMore;
    const ends = { back: this.index === 0 && this.panel.part === 0, next: isOver && !this.quiz.takesNext };
    for (const name in ends) {
      if (ends[name] && this.#part(name) === document.activeElement) this.#takeKeys();
      this.#part(name).disabled = ends[name];
    }
    if (isOver) this.#pause();
  }

  #draw(glides, follows) {
    const { camera, data } = this;
    const [step, layout] = [data.steps[this.index], data.layouts[this.layout]];
    if (this.drawing?.picture !== step.picture) {
      this.drawing = new Drawing(camera.stage, layout.pictures[step.picture], data.steps, step.picture);
      camera.watch(this.drawing, this.#scales(layout));
    }
    this.drawing.paint(this.index, this.quiz.isAsking);
    this.drawing.mark(this.quiz.marked);
    this.drawing.hideFormulas(this.quiz.isChoosing);
    const subject = this.drawing.subject({ ...step, highlight: [...step.highlight, ...this.quiz.marked] });
    if (follows) camera.follow(subject, glides);
    else camera.stay(subject);
  }

  #takeKeys() {
    this.root.focus({ preventScroll: true });
  }

  // Write the step afresh.
  refresh() {
    this.#show(this.index, this.panel.part);
  }

  // Turn to the part of the step that holds `element`.
  point(element, takesFocus = true) {
    this.#turnTo(this.panel.partWith(element));
    if (takesFocus) element.focus({ preventScroll: true });
  }

  go(index, part = 0) {
    this.#pause();
    this.#show(index, part);
  }

  #advance() {
    if (this.panel.hasMore) this.#turnTo(this.panel.part + 1);
    else if (this.index < this.#last) this.#show(this.index + 1, 0);
  }

  next() {
    this.#pause();
    if (this.quiz.takesNext && !this.panel.hasMore) this.quiz.answer();
    else this.#advance();
  }

  back() {
    this.#pause();
    if (this.panel.part > 0) this.#turnTo(this.panel.part - 1);
    else if (this.index > 0) this.#show(this.index - 1, Infinity);
  }

  #setTimer(timer) {
    clearInterval(this.#timer);
    this.#timer = timer;
    const button = this.#part("play");
    button.textContent = this.words[(button.dataset.say = timer ? "pause" : "play")];
  }

  #pause() {
    if (this.#timer) this.#setTimer(null);
  }

  #togglePlay() {
    if (this.#timer) return this.#pause();
    if (this.quiz.on) return;
    const isOver = this.#part("next").disabled;
    this.#setTimer(setInterval(() => this.#advance(), 2500));
    if (isOver) this.#show(0, 0);
    else this.#advance();
  }

  #jump(target) {
    const steps = this.drawing.stepsAt(target);
    if (steps.length) this.go(steps.find((index) => index > this.index) ?? steps[0]);
  }

  // Controls

  addButton(phrase, key, action) {
    const button = this.#part("controls").appendChild(document.createElement("button"));
    button.className = `v-${phrase}`;
    button.dataset.say = phrase;
    button.addEventListener("click", action);
    this.keys[key] = action;
    return button;
  }

  #listen(keyboard) {
    const { root, camera } = this;
    const { signal } = this.#ended;
    const buttons = {
      back: () => this.back(),
      next: () => this.next(),
      play: () => this.#togglePlay(),
      fit: () => camera.fit(),
      "close-up": () => camera.closeUp(),
      "zoom-in": () => camera.zoom(1.5),
      "zoom-out": () => camera.zoom(1 / 1.5),
      "full-screen": () => (document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen()),
    };
    const { next, back } = buttons;
    // Presenters' remote controls send Page Up and Page Down.
    this.keys = {
      ArrowRight: next, PageDown: next, Enter: next, ArrowLeft: back, PageUp: back,
      Home: () => this.go(0), End: () => this.go(this.#last), " ": buttons.play, c: buttons["close-up"],
      "+": buttons["zoom-in"], "=": buttons["zoom-in"], "-": buttons["zoom-out"], 0: buttons.fit,
    };
    for (const name in buttons) this.#part(name).addEventListener("click", buttons[name]);
    this.#part("full-screen").hidden = !document.fullscreenEnabled;
    this.#part("slider").addEventListener("input", (event) => this.go(event.target.value - 1));
    // What is clicked does not keep the focus, or Space would press it again.
    root.addEventListener("click", (event) => {
      if (event.detail && document.activeElement.matches("button, .jumps")) this.#takeKeys();
    });
    camera.stage.addEventListener("focusin", ({ target }) => target.matches(".jumps:focus-visible") && camera.reveal(target));
    listenForGestures(camera, (target) => this.#jump(target), signal);
    keyboard.addEventListener("keydown", (event) => this.#pressed(event), { signal });
  }

  #pressed(event) {
    const { key, target } = event;
    const activates = key === "Enter" || key === " ";
    if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || (event.shiftKey && activates)) return;
    if (this.quiz.pressed(event)) return event.preventDefault();
    const leaves = ["Enter", "PageUp", "PageDown", ...(target.value ? [] : ["ArrowLeft", "ArrowRight"])];
    const isTyping = target.matches("input:not(.v-slider), textarea, select");
    if (isTyping && !(this.root.contains(target) && leaves.includes(key))) return;
    if (activates && target.matches("button, a, summary")) return;
    if (!Object.hasOwn(this.keys, key)) return;
    event.preventDefault();
    if (activates && target.matches(".jumps")) this.#jump(target);
    else if (isTyping && key === "Enter" && this.quiz.isAsking) this.quiz.answer();
    else this.keys[key]();
  }
}
