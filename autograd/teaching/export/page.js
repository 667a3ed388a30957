"use strict";
const byId = (id) => document.getElementById(id);
const changes = JSON.parse(byId("changes").textContent);
const sections = [...document.querySelectorAll("#step section")];
const stage = byId("stage");
const svg = stage.querySelector("svg");
const last = sections.length - 1;
let current = 0;

// The picture. Steps only switch classes and digits, so nothing in it can move.

const keysOf = (element) => element.dataset.key.split(" ");
const append = (map, key, item) => (map.get(key) ?? map.set(key, []).get(key)).push(item);
// In training each pass has a picture of its own, with the same layout.
const pictures = [svg.cloneNode(true), ...[...document.querySelectorAll("template")].map((x) => x.content.firstChild)];
let mounted, elementsOf, numbers, stepsAbout;

function mount(picture) {
  if (picture === mounted) return;
  if (mounted !== undefined) svg.replaceChildren(...pictures[picture].cloneNode(true).childNodes);
  [mounted, elementsOf, stepsAbout] = [picture, new Map(), new Map()];
  for (const element of svg.querySelectorAll("[data-key]")) {
    for (const key of keysOf(element)) append(elementsOf, key, element);
  }
  numbers = [...svg.querySelectorAll(".number")].map((element) => ({
    element,
    key: element.dataset.key,
    text: element.querySelector("text"),
    final: element.querySelector("text").textContent,
  }));
  changes.forEach((change, index) => {
    if (change.picture !== picture) return;
    for (const element of change.subjects.flatMap((key) => elementsOf.get(key))) {
      append(stepsAbout, element, index);
      element.classList.add("jumps");
    }
  });
}

const litElements = () => changes[current].highlight.flatMap((key) => elementsOf.get(key));

function paint() {
  const shown = new Map();
  changes.slice(0, current + 1).forEach(({ partial, settles, replaces, picture }, index) => {
    if (picture !== mounted) return;
    const secret = index === current && isAsking();
    for (const key in partial) shown.set(key, [secret ? "blank" : "partial", partial[key]]);
    for (const key of settles) shown.set(key, [secret ? "blank" : "final"]);
    for (const key in replaces) if (!secret) shown.set(key, ["final", replaces[key]]);
  });
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const { element, key, text, final } of numbers) {
    const [state, digits = final] = shown.get(key) ?? ["pending"];
    for (const name of ["pending", "partial", "blank"]) element.classList.toggle(name, name === state);
    const wanted = state === "pending" || state === "blank" ? "" : digits;
    if (text.textContent !== wanted) text.textContent = wanted;
  }
  for (const element of litElements()) element.classList.add("lit");
}

// Stepping

function show(index) {
  sections[current].hidden = true;
  current = Math.max(0, Math.min(last, index));
  sections[current].hidden = false;
  mount(changes[current].picture);
  byId("slider").value = current + 1;
  byId("back").disabled = current === 0;
  byId("next").disabled = current === last;
  byId("step").scrollTop = 0;
  if (current === last) pause();
  tell("ask");
  refresh();
  follow();
}

function refresh() {
  setQuestion();
  paint();
  shrinkToFit();
  sections[current].querySelector("input")?.focus();
}

// A lecturer should not have to scroll, so a long step gets smaller type, down to a limit.
function shrinkToFit() {
  const panel = byId("step");
  const section = sections[current];
  const full = parseFloat(getComputedStyle(panel).fontSize);
  const overflows = () =>
    panel.scrollHeight > panel.clientHeight ||
    [...section.querySelectorAll(".equation")].some((x) => x.scrollWidth > x.clientWidth + 1);
  const least = Math.max(innerWidth < innerHeight ? 13 : 11, 0.6 * full);
  for (let size = full; size >= least; size -= full / 20) {
    section.style.fontSize = `${size}px`;
    if (!overflows()) break;
  }
}

function go(index) {
  pause();
  show(index);
}

const next = () => (isAsking() ? check() : go(current + 1));

let timer = null;

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = byId("play").dataset.play;
}

function togglePlay() {
  if (timer) return pause();
  setQuiz(false);
  show(current === last ? 0 : current + 1);
  if (current === last) return;
  byId("play").textContent = byId("play").dataset.pause;
  timer = setInterval(() => show(current + 1), 2500);
}

// The quiz asks one equation at a time, since the later ones repeat its answer.

let quiz = false;
const solved = new Set();
const openAnswers = (within) => [...within.querySelectorAll(".answer")].filter((x) => !solved.has(x));
const isAsking = () => quiz && openAnswers(sections[current]).length > 0;

function setQuiz(on) {
  quiz = on;
  solved.clear();
  byId("quiz").setAttribute("aria-pressed", on);
}

function toggleQuiz() {
  setQuiz(!quiz);
  go(current);
}

function setQuestion() {
  const section = sections[current];
  for (const input of section.querySelectorAll("input")) input.remove();
  for (const answer of section.querySelectorAll(".answer")) answer.hidden = false;
  let asked = false;
  for (const part of section.querySelectorAll(".group, .equation, .note")) {
    part.hidden = asked;
    if (!quiz || asked || !part.matches(".equation")) continue;
    for (const answer of openAnswers(part)) {
      const input = document.createElement("input");
      input.setAttribute("aria-label", byId("verdict").dataset.label);
      input.autocomplete = "off";
      answer.hidden = asked = true;
      answer.after(input);
    }
  }
  byId("ask").hidden = !quiz || !section.querySelector(".answer");
  byId("check").hidden = byId("reveal").hidden = !asked;
}

function tell(verdict) {
  byId("verdict").className = verdict;
  byId("verdict").textContent = byId("verdict").dataset[verdict];
}

// Right means within half a percent, or correctly rounded and within five.
function accepts(typed, wanted) {
  const text = typed.normalize("NFKC").replace(/[−–]/g, "-").replace(/[,。]/g, ".").replace(/\s/g, "");
  const fraction = text.match(/^([-+]?\d+)\/(\d+)$/);
  const decimal = text.match(/^[-+]?(?=\.?\d)\d*\.?(\d*)(?:e([-+]?\d+))?$/i);
  if (!fraction && !decimal) return false;
  const error = Math.abs((fraction ? fraction[1] / fraction[2] : Number(text)) - wanted);
  const lastPlace = decimal ? 10 ** (Number(decimal[2] ?? 0) - decimal[1].length) : 0;
  const size = Math.abs(wanted);
  return error <= 0.005 * size || (error <= 0.5001 * lastPlace && error <= 0.05 * size);
}

function check() {
  const inputs = [...sections[current].querySelectorAll("input")];
  const wrong = inputs.filter((input) => {
    const answers = input.previousSibling.dataset.answers.split(" ").map(Number);
    return !answers.some((wanted) => accepts(input.value, wanted));
  });
  if (wrong.length === 0) return settle("correct");
  const isWrong = (input) => wrong.includes(input) && input.value.trim() !== "";
  for (const input of inputs) input.setAttribute("aria-invalid", isWrong(input));
  tell(wrong.some(isWrong) ? "wrong" : "ask");
  wrong[0].focus();
}

function settle(verdict) {
  for (const input of sections[current].querySelectorAll("input")) solved.add(input.previousSibling);
  tell(verdict);
  if (!isAsking() && verdict === "ask") byId("verdict").textContent = "";
  refresh();
}

// Zoom and pan

const home = svg.getAttribute("viewBox").split(" ").map(Number);
let [x, y, width, height] = home;
const isZoomed = () => width < 0.999 * home[2];
const setView = () => svg.setAttribute("viewBox", [x, y, width, height].join(" "));
const toPicture = (across, down) => new DOMPoint(across, down).matrixTransform(svg.getScreenCTM().inverse());

function fit() {
  [x, y, width, height] = home;
  setView();
}

function zoom(factor, about = { x: x + width / 2, y: y + height / 2 }) {
  const scale = Math.min(factor, 5 / svg.getScreenCTM().a);
  if (width / scale >= home[2]) return fit();
  [x, y] = [about.x - (about.x - x) / scale, about.y - (about.y - y) / scale];
  [width, height] = [width / scale, height / scale];
  setView();
}

function pan(across, down) {
  const scale = svg.getScreenCTM().a;
  x = Math.max(home[0] - width / 2, Math.min(home[0] + home[2] - width / 2, x - across / scale));
  y = Math.max(home[1] - height / 2, Math.min(home[1] + home[3] - height / 2, y - down / scale));
  setView();
}

function subject() {
  const lit = litElements().filter((element) => element.matches(".number"));
  return (lit.at(-1) ?? numbers[0]?.element ?? svg).getBoundingClientRect();
}

function centre(box) {
  const frame = stage.getBoundingClientRect();
  pan(frame.x + frame.width / 2 - box.x - box.width / 2, frame.y + frame.height / 2 - box.y - box.height / 2);
}

function closeUp() {
  zoom(Math.max(1, parseFloat(getComputedStyle(stage).fontSize) / 16 / svg.getScreenCTM().a));
  if (isZoomed()) centre(subject());
}

// Only for a reader who has zoomed in: bring the step's number back into sight.
function follow() {
  if (!isZoomed()) return;
  const [box, frame] = [subject(), stage.getBoundingClientRect()];
  const margin = frame.width / 10;
  const inSight = box.left > frame.left + margin && box.right < frame.right - margin;
  if (!inSight || box.top < frame.top || box.bottom > frame.bottom) centre(box);
}

const pointers = new Map();
let dragged = 0;

stage.addEventListener("pointerdown", (event) => {
  pointers.set(event.pointerId, event);
  dragged = 0;
});
addEventListener("pointermove", (event) => {
  const before = pointers.get(event.pointerId);
  if (!before) return;
  const other = [...pointers.values()].find((pointer) => pointer !== before);
  const [across, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
  dragged += Math.hypot(across, down);
  pointers.set(event.pointerId, event);
  if (!other) return dragged > 5 && pan(across, down);
  const apart = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
  zoom(apart(event) / apart(before), toPicture(other.clientX, other.clientY));
});
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, (event) => pointers.delete(event.pointerId));
}
stage.addEventListener("wheel", (event) => {
  if (window.parent !== window && !event.ctrlKey) return; // in a notebook, the wheel scrolls it
  event.preventDefault();
  zoom(Math.exp(-Math.max(-100, Math.min(100, event.deltaY)) / 400), toPicture(event.clientX, event.clientY));
}, { passive: false });

// A click on a node goes to its step; another click goes to its next one.

stage.addEventListener("click", (event) => {
  const steps = stepsAbout.get(event.target.closest(".jumps"));
  if (steps && dragged <= 5) go(steps.find((index) => index > current) ?? steps[0]);
});

// Controls

const toggleFullScreen = () =>
  document.fullscreenElement ? document.exitFullscreen() : document.documentElement.requestFullscreen();
const back = () => go(current - 1);
const buttons = {
  back, next, check, fit,
  play: togglePlay,
  quiz: toggleQuiz,
  reveal: () => settle("ask"),
  "zoom-in": () => zoom(1.5),
  "zoom-out": () => zoom(1 / 1.5),
  "close-up": closeUp,
  "full-screen": toggleFullScreen,
};
for (const id in buttons) byId(id).addEventListener("click", () => buttons[id]());
byId("full-screen").hidden = !document.fullscreenEnabled;
byId("slider").addEventListener("input", (event) => go(event.target.value - 1));

// Presenters' remote controls send Page Up and Page Down.
const keys = {
  ArrowRight: next, PageDown: next, Enter: next, ArrowLeft: back, PageUp: back,
  Home: () => go(0), End: () => go(last), " ": togglePlay, q: toggleQuiz, c: closeUp,
  "+": buttons["zoom-in"], "=": buttons["zoom-in"], "-": buttons["zoom-out"], 0: fit,
};
addEventListener("keydown", (event) => {
  const leaves = ["Enter", "PageUp", "PageDown", ...(event.target.value ? [] : ["ArrowLeft", "ArrowRight"])];
  const typing = event.target.matches("section input") && !leaves.includes(event.key);
  const pressing = event.target.matches("button") && ["Enter", " "].includes(event.key);
  if (typing || pressing || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
});

// A wide picture goes above the step if it would have to shrink to fit beside it.
function arrange() {
  const { classList } = document.body;
  classList.toggle("stacked", classList.contains("wide") && home[2] > 0.58 * innerWidth);
  shrinkToFit();
}
addEventListener("resize", arrange);

arrange();
show(0);
