// The quiz asks one thing at a time, since later equations repeat the answer. It judges nothing:
// teaching/quiz/asking.py works out the tasks, and describes them.

const RIGHT = -1;
const LETTERS = ["a", "b", "c", "d"];

// A browser may refuse storage, as in a sandboxed frame. The quiz then lasts until a reload.
function stored(store, key, value) {
  try {
    if (value === undefined) return JSON.parse(window[store].getItem(key));
    window[store].setItem(key, JSON.stringify(value));
  } catch {}
}

function make(name, className, content = {}) {
  return Object.assign(document.createElement(name), { className }, content);
}

class Quiz {
  on = false;
  #progress; // done: the tasks that are over; missed: task -> its first wrong reply; typed: "task blank" -> text
  #shown = null; // the task on show: the next one, or one that has just been answered
  #verdict = null; // on the last try
  #hinted = false;
  #scoreAt = null; // the step that the score stands in for

  constructor(viewer) {
    this.viewer = viewer;
    this.toggle = viewer.addButton("quiz", "q", () => this.#switch());
    viewer.footer.innerHTML = `<p class="v-verdict" role="status"></p><button class="v-check main"></button>
      <button class="v-help" data-say="hint"></button><button class="v-reveal" data-say="reveal"></button>
      <button class="v-missed" data-say="retry_missed"></button><button class="v-again" data-say="start_again"></button>`;
    const actions = {
      check: () => this.answer(),
      help: () => ((this.#hinted = true), viewer.refresh()),
      reveal: () => this.#finish("revealed"),
      missed: () => this.#begin(Object.keys(this.#progress.missed).map(Number)),
      again: () => this.#begin(this.#tasks.map((_, at) => at)),
    };
    for (const name in actions) this.#part(name).addEventListener("click", actions[name]);
  }

  #part(name) {
    return this.viewer.root.querySelector(`.v-${name}`);
  }

  #say(phrase, parts = {}) {
    return this.viewer.words[phrase].replace(/\{(\w+)\}/g, (_, name) => parts[name]);
  }

  #texts(places) {
    return places.map((at) => this.data.texts[at]);
  }

  get #tasks() {
    return this.data?.tasks ?? [];
  }

  // Negative when all are done.
  get #next() {
    const done = new Set(this.#progress.done);
    return this.#tasks.findIndex((_, at) => !done.has(at));
  }

  get #isOpen() {
    return this.#shown !== null && this.#shown === this.#next;
  }

  // Progress

  loaded() {
    this.data = this.viewer.data.quiz;
    this.key = `stepgrad quiz ${this.data?.id}`;
    this.#progress = stored("localStorage", this.key) ?? { done: [], missed: {}, typed: {} };
    this.toggle.hidden = !this.data;
    this.#forget();
    this.#set(Boolean(this.data && stored("sessionStorage", this.key)));
    if (this.on && this.#next < 0 && this.viewer.index >= this.#last) this.#scoreAt = this.#last;
  }

  get #last() {
    return this.viewer.data.steps.length - 1;
  }

  #save() {
    stored("localStorage", this.key, this.#progress);
  }

  #forget() {
    this.#shown = this.#verdict = this.#scoreAt = null;
    this.#hinted = false;
  }

  #set(on) {
    this.on = on;
    this.toggle.setAttribute("aria-pressed", on);
    this.viewer.root.classList.toggle("quizzing", on);
    this.#part("play").disabled = on;
  }

  #switch() {
    if (!this.data) return;
    const unanswered = this.#tasks[this.#next]?.step ?? Infinity;
    this.#set(!this.on);
    stored("sessionStorage", this.key, this.on);
    if (this.on) return this.#resume();
    this.#forget();
    this.viewer.go(Math.min(this.viewer.index, unanswered - 1)); // a slip of the finger gives nothing away
  }

  #begin(tasks) {
    this.#progress = { done: this.#progress.done.filter((x) => !tasks.includes(x)), missed: {}, typed: {} };
    this.#save();
    this.#resume();
  }

  #resume() {
    this.#forget();
    if (this.#next < 0) this.#scoreAt = this.#last;
    this.viewer.go(this.#scoreAt ?? this.#tasks[this.#next].step);
  }

  // What the viewer asks

  get reach() {
    const task = this.#tasks[this.#next];
    return this.on && task ? task.step : Infinity;
  }

  get isAsking() {
    return this.reach === this.viewer.index;
  }

  get comesFirst() {
    return this.isAsking || this.#scoreAt !== null;
  }

  get isChoosing() {
    return this.#isOpen && "options" in this.#tasks[this.#shown];
  }

  get marked() {
    return this.#verdict?.picture ?? [];
  }

  // Next checks an answer, and after the last one it leads to the score.
  get takesNext() {
    const isOver = this.on && this.#next < 0 && this.#scoreAt === null;
    return this.isAsking || (isOver && this.viewer.index === this.#last);
  }

  // Answering

  answer() {
    if (!this.#isOpen) return this.#resume();
    if (this.isChoosing) return this.#tell({ phrase: "ask_choice" }, { wrong: this.#verdict?.wrong });
    const { blanks } = this.#tasks[this.#shown];
    const tried = blanks.flatMap((blank, at) => (blank ? [{ at, ...this.#lookUp(blank, this.#typed(at)) }] : []));
    const faults = tried.filter((x) => x.reply !== RIGHT);
    if (!faults.length) return this.#finish("correct");
    const wrong = faults.filter((x) => x.phrase !== "ask_number");
    const first = wrong[0] ?? faults[0];
    for (const { reply } of wrong) this.#count(reply);
    this.#tell(first, { focus: first.at, wrong: wrong.map((x) => x.at), right: tried.filter((x) => x.reply === RIGHT).map((x) => x.at) });
  }

  #typed(blank) {
    return this.#progress.typed[`${this.#shown} ${blank}`] ?? "";
  }

  #lookUp([ranges, otherwise], text) {
    if (!text.trim()) return { phrase: "ask_number" };
    const replies = readings(text).map((x) => ranges.find(([low, high]) => low <= x && x <= high)?.[2] ?? otherwise);
    return replies.length ? { reply: replies.includes(RIGHT) ? RIGHT : replies[0] } : { phrase: "not_a_number" };
  }

  #choose(at) {
    const reply = this.#tasks[this.#shown].options[at][1];
    if (reply === RIGHT) return this.#finish("correct");
    this.#count(reply);
    this.#tell({ reply }, { focus: at, wrong: [...(this.#verdict?.wrong ?? []), at] });
  }

  #count(reply) {
    if (this.data.replies[reply]?.[2]) this.#progress.missed[this.#shown] ??= reply;
    this.#save();
  }

  #tell({ reply, phrase }, marks) {
    const [sentences, picture] = this.data.replies[reply] ?? [];
    const text = phrase ? this.#say(phrase) : this.#texts(sentences).join("");
    this.#verdict = { kind: phrase ? "ask" : "wrong", text, picture: this.#texts(picture ?? []), ...marks };
    this.viewer.refresh();
  }

  #finish(kind) {
    const progress = this.#progress;
    if (kind === "revealed") progress.missed[this.#shown] ??= RIGHT;
    progress.done.push(this.#shown);
    progress.typed = {};
    this.#save();
    this.#verdict = { kind, text: this.#say(kind) };
    this.viewer.refresh();
  }

  pressed({ key, target, shiftKey }) {
    if (!this.#isOpen || (target.matches("input, textarea, select") && !this.viewer.root.contains(target))) return false;
    const options = all(this.viewer.root, ".option");
    const inputs = all(this.viewer.panel.section, "input");
    const by = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 }[key];
    const isVertical = key === "ArrowUp" || key === "ArrowDown";
    const letter = LETTERS.indexOf(key.toLowerCase());
    const empty = inputs.find((x) => !x.value.trim());
    if (key === "q" && inputs.includes(target)) this.#switch();
    else if (options[letter]) this.#choose(letter);
    else if (options.length && isVertical) options.at((Math.max(options.indexOf(target), -Math.max(by, 0)) + by) % options.length).focus();
    else if (inputs.length < 2 || !inputs.includes(target)) return false;
    else if (key === "Enter" && empty && target.value.trim()) (inputs.slice(inputs.indexOf(target)).find((x) => !x.value.trim()) ?? empty).focus();
    else if (by && isVertical) {
      const cells = [...target.closest(".cells").children];
      const columns = getComputedStyle(cells[0].parentNode).gridTemplateColumns.split(" ").length;
      cells[cells.indexOf(target.parentNode) + by * columns]?.querySelector("input")?.focus();
    } else if (by && !shiftKey && target.selectionStart === target.selectionEnd && target.selectionEnd === (by < 0 ? 0 : target.value.length)) {
      inputs[inputs.indexOf(target) + by]?.focus();
    } else return false;
    return true;
  }

  // Showing

  // Change a step that was written afresh, and return what should have the focus.
  decorate(section) {
    const { viewer } = this;
    if (this.#scoreAt !== viewer.index) this.#scoreAt = null;
    if (this.#shown !== null && this.#tasks[this.#shown].step !== viewer.index) this.#forget();
    if (this.isAsking) this.#shown ??= this.#next;
    const task = this.#tasks[this.#shown];
    const isScore = this.#scoreAt !== null;
    viewer.footer.hidden = !this.on;
    if (!this.on) return;
    const focus = isScore ? this.#showScore(section) : task && this.#showTask(section, task);
    const visible = {
      check: !isScore && !this.isChoosing,
      help: this.#isOpen && section.querySelector(".side[hidden]"),
      reveal: this.#isOpen,
      missed: isScore && Object.keys(this.#progress.missed).length,
      again: isScore || (!task && this.#progress.done.length),
    };
    for (const name in visible) this.#part(name).hidden = !visible[name];
    this.#part("check").textContent = this.#say(this.#isOpen ? "check" : this.#next < 0 ? "see_score" : "go_on");
    const { kind = "ask", text = "" } = this.#verdict ?? {};
    Object.assign(this.#part("verdict"), { className: `v-verdict ${kind}`, textContent: text });
    return focus;
  }

  #showTask(section, task) {
    const equations = all(section, ".equation");
    const own = equations[task.equation];
    const isOpen = this.#isOpen;
    section.querySelector(".phase span").textContent = this.#say("question_of", { number: this.#shown + 1, count: this.#tasks.length });
    if (!this.isAsking) return own; // the step has no more questions, so all of it is on show
    equations.forEach((x, at) => (x.hidden = at !== task.equation && !task.needs?.includes(at)));
    for (const at of task.needs ?? []) for (const side of all(equations[at], ".side").slice(1, -1)) side.remove();
    if (task.options) own.hidden = true;
    for (const group of all(section, ".group")) group.hidden = !group.querySelector(".equation:not([hidden])");
    for (const note of all(section, ".note")) note.hidden = true;
    if (task.options) return this.#showOptions(section, task);
    if (!isOpen) return own;
    const answers = all(own, ".answer");
    own.insertAdjacentHTML("beforebegin", task.given);
    if (task.sides !== null && !this.#hinted) {
      for (const side of all(own, ".side").slice(1 + task.sides, -1)) side.hidden = true;
    }
    const inputs = answers.map((answer, at) => task.blanks[at] && this.#input(answer, at, answers.length));
    const focus = inputs[this.#verdict?.focus] ?? inputs.find((x) => x && !x.value) ?? inputs.find(Boolean);
    if (this.#verdict) focus.select();
    return focus;
  }

  #input(answer, at, count) {
    const { wrong = [], right = [] } = this.#verdict ?? {};
    const input = make("input", right.includes(at) ? "right" : "", { value: this.#typed(at), autocomplete: "off", spellcheck: false, maxLength: 60 });
    input.setAttribute("autocapitalize", "off");
    input.setAttribute("aria-label", this.#say("your_answer") + (count > 1 ? ` ${at + 1}/${count}` : ""));
    input.setAttribute("aria-invalid", wrong.includes(at));
    input.addEventListener("input", () => {
      this.#progress.typed[`${this.#shown} ${at}`] = input.value;
      this.#save();
      input.className = "";
      input.setAttribute("aria-invalid", false);
    });
    (answer.closest(".cells") ? answer : (answer.closest(".side > span") ?? answer)).replaceWith(input);
    return input;
  }

  #showOptions(section, task) {
    const box = section.querySelector(".groups").appendChild(make("div", "group choice"));
    box.append(make("div", "caption", { textContent: task.prompt }));
    box.insertAdjacentHTML("beforeend", `<div class="asked">${task.given}<div class="equation"><span class="side">${task.left} = ?</span></div></div>`);
    const list = box.appendChild(make("div", "options"));
    const buttons = task.options.map(([html, reply], at) => {
      const state = this.#isOpen ? this.#verdict?.wrong?.includes(at) && "wrong" : reply === RIGHT && "right";
      const button = make("button", `option ${state || ""}`, { disabled: !this.#isOpen, innerHTML: `<kbd>${LETTERS[at].toUpperCase()}</kbd><span class="equation">${html}</span>` });
      button.addEventListener("click", () => this.#choose(at));
      return list.appendChild(button);
    });
    return buttons[this.#verdict?.focus];
  }

  #showScore(section) {
    const missed = Object.entries(this.#progress.missed);
    const count = this.#tasks.length;
    const steps = new Map();
    for (const [at, reply] of missed) append(steps, this.#tasks[at].step, this.#texts(this.data.replies[reply]?.[3] ?? []));
    const list = make("div", "revisit");
    for (const [step, mistakes] of steps) {
      const title = make("div", "", { innerHTML: this.viewer.data.steps[step].html }).querySelector("h2").textContent;
      const button = list.appendChild(make("button", ""));
      button.append(make("strong", "", { textContent: `${step + 1}. ${title}` }), [...new Set(mistakes.flat())].join(" "));
      button.addEventListener("click", () => this.viewer.go(step));
    }
    section.className = "score";
    section.querySelector(".phase").replaceChildren(this.#say("quiz"));
    section.querySelector("h2").textContent = this.#say("score", { earned: count - missed.length, count });
    for (const note of all(section, ".note")) note.remove();
    section.querySelector(".groups").replaceChildren(make("p", "caption", { textContent: this.#say(missed.length ? "revisit" : "all_right") }), list);
  }
}
