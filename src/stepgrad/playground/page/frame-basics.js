// What every part of the page uses: elements, words and questions to Python.
//
//   h("p", { class: "a", onclick, say: "phrase", label: "phrase" }, ...children)   strings stay text
//   s("path", { d })              the same for SVG
//   say("phrase", { name })       in the page's language; phrases are in the .toml files here
//   ask(request)                  a promise of Python's reply, which has `error.message` if it failed
//   newest(request, show)         gives a function to call after each edit; see below

const DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
let lang = "en";

const say = (phrase, parts = {}) => DATA.words[lang][phrase].replace(/\{(\w+)\}/g, (_, name) => parts[name]);

function translate(element) {
  const { phrase, labelPhrase } = element.dataset;
  if (phrase) element.textContent = say(phrase);
  if (labelPhrase) for (const name of ["aria-label", "title"]) element.setAttribute(name, say(labelPhrase));
}

function filled(element, { say: phrase, label, ...attributes } = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  if (phrase) element.dataset.phrase = phrase;
  if (label) element.dataset.labelPhrase = label;
  translate(element);
  element.append(...children.flat().filter((x) => x !== false && x != null));
  return element;
}

const h = (tag, ...rest) => filled(document.createElement(tag), ...rest);
const s = (tag, ...rest) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), ...rest);

// Only for markup that Python wrote, in which the user's text is escaped.
const maths = (html) => Object.assign(h("span", { class: "maths" }), { innerHTML: html });

// A phone's number pad has no minus sign, so numbers get the usual keyboard too.
const VERBATIM = { autocomplete: "off", autocapitalize: "off", autocorrect: "off", spellcheck: "false" };

// A reply must not rewrite what is being typed.
let beingTyped = null;
addEventListener("input", ({ target }) => (beingTyped = target), true);
for (const type of ["focusout", "pointerdown", "popstate"]) addEventListener(type, () => (beingTyped = null), true);

function setField(field, text) {
  if (field !== beingTyped && field.value !== String(text)) field.value = text;
}

function setMessage(element, text) {
  const write = () => Object.assign(element, { textContent: text ?? "", hidden: !text });
  clearTimeout(element.timer);
  // Half a formula, or a lone minus sign, is no mistake until the typing stops.
  if (text && element.hidden && beingTyped) element.timer = setTimeout(write, 500);
  else write();
}

// The backend's script comes after this one.
const ready = new Promise((loaded) => addEventListener("DOMContentLoaded", loaded)).then(() => backend.ready);

// While the body is "busy", a word appears if the wait is long enough to notice.
let unanswered = 0;

async function ask(request) {
  try {
    await ready;
    document.body.classList.toggle("busy", ++unanswered > 0);
    return await backend.ask({ lang, ...request });
  } catch {
    return { error: { message: say("no_backend") } };
  } finally {
    document.body.classList.toggle("busy", --unanswered > 0);
  }
}

// One question at a time. Of the edits made while it is out, only the last is asked about.
// `show(reply, request, isStale)` is told if a later one is on its way.
function newest(request, show) {
  let [isOut, isStale] = [false, false];
  return async () => {
    isStale = true;
    if (isOut) return;
    isOut = true;
    try {
      await ready.catch(() => {});
      while (isStale) {
        isStale = false;
        const asked = request();
        const reply = await ask(asked);
        show(reply, asked, isStale);
      }
    } finally {
      isOut = false;
    }
  };
}
