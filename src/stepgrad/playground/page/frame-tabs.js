// The tabs, the language, and the address, which holds the state of them all.
//
//   addTab("network", { defaults: { rate: "0.1" }, mount(element, state) { return { show, hide, subject }; } })
//
// The tab's title is the phrase "tab_network". It is mounted when it is first opened.
//
//   state      strings, by the keys of `defaults`, as in state.rate. They may come from anyone's link
//   state.set(changes, { remember })   changes them and the address; with `remember`, Back undoes it
//   show()     the tab was opened, or its state or the language was changed from outside: draw it all
//   hide()     optional: another tab was opened
//   subject()  optional: the request that Share sends with save: "picture", "page" or "code"

const MAX_ADDRESS = 60_000;
const tabs = new Map();
let current = null;

function addTab(name, { defaults, mount }) {
  const state = Object.create({
    set(changes, { remember = false } = {}) {
      if (remember) writeAddress();
      for (const key in changes) state[key] = String(changes[key]);
      if (remember) writeAddress("pushState");
      else writeAddressSoon();
    },
  });
  const element = h("section", { id: name, class: "tab", role: "tabpanel", "aria-labelledby": `tab-${name}`, hidden: true });
  const button = h("button", { id: `tab-${name}`, role: "tab", "aria-controls": name, say: `tab_${name}`, onclick: () => openTab(name) });
  tabs.set(name, { name, defaults, mount, state: Object.assign(state, defaults), element, button, view: null });
  byId("tabs").append(button);
  byId("main").append(element);
}

// With `changes` to its state, if given.
function openTab(name, changes) {
  if (tabs.get(name) === current && !changes) return;
  writeAddress();
  Object.assign(tabs.get(name).state, changes);
  showTab(tabs.get(name));
  writeAddress("pushState");
}

function showTab(tab) {
  if (current !== tab) current?.view.hide?.();
  current = tab;
  for (const each of tabs.values()) {
    each.element.hidden = each !== tab;
    each.button.setAttribute("aria-selected", each === tab);
    each.button.tabIndex = each === tab ? 0 : -1;
  }
  (tab.view ??= tab.mount(tab.element, tab.state)).show();
}

// The address

const usualLanguage = DATA.opening.lang || (navigator.language.startsWith("zh") ? "zh" : "en");

// Only what differs from the defaults, and with the signs of a formula left readable.
function address() {
  const pairs = [];
  if (current !== tabs.values().next().value) pairs.push(["tab", current.name]);
  if (lang !== usualLanguage) pairs.push(["lang", lang]);
  for (const { name, defaults, state } of tabs.values()) {
    for (const key in defaults) if (state[key] !== String(defaults[key])) pairs.push([`${name}.${key}`, state[key]]);
  }
  return String(new URLSearchParams(pairs)).replace(/%(3D|3B|2C|2F|3A)/g, decodeURIComponent);
}

let addressTimer = null;
let written = null;

function writeAddress(how = "replaceState") {
  clearTimeout(addressTimer);
  addressTimer = null;
  if (address() === written) return;
  written = address();
  history[how](null, "", written ? `#${written}` : location.href.split("#")[0]);
}

// Browsers limit how often the address may change, so a moving slider must wait.
function writeAddressSoon() {
  addressTimer ??= setTimeout(writeAddress, 350);
}

function readAddress() {
  clearTimeout(addressTimer);
  addressTimer = null;
  const isTooLong = location.hash.length > MAX_ADDRESS;
  const found = new URLSearchParams(isTooLong ? "" : location.hash.slice(1));
  setLanguage(Object.hasOwn(DATA.words, found.get("lang")) ? found.get("lang") : usualLanguage);
  setMessage(byId("notice"), isTooLong ? say("link_too_long", { most: MAX_ADDRESS.toLocaleString("en") }) : "");
  for (const { name, defaults, state } of tabs.values()) {
    for (const key in defaults) state[key] = found.get(`${name}.${key}`) ?? String(defaults[key]);
  }
  showTab(tabs.get(found.get("tab")) ?? tabs.values().next().value);
  written = address();
}

function setLanguage(chosen) {
  document.documentElement.lang = lang = chosen;
  document.title = say("title");
  document.querySelectorAll("[data-phrase], [data-label-phrase]").forEach(translate);
  byId("language").lang = lang === "en" ? "zh" : "en";
}

function start() {
  filled(byId("language"), {
    say: "other_language",
    onclick() {
      setLanguage(byId("language").lang);
      current.view.show();
      writeAddress();
    },
  });
  byId("tabs").addEventListener("keydown", (event) => {
    const [by, listed] = [{ ArrowLeft: -1, ArrowRight: 1 }[event.key], [...tabs.values()]];
    if (!by) return;
    event.stopPropagation();
    openTab(listed.at((listed.indexOf(current) + by) % listed.length).name);
    current.button.focus();
  });
  // What is clicked does not keep the focus, so the arrow keys go on stepping.
  byId("tabs").addEventListener("click", (event) => event.detail && event.target.blur());
  addEventListener("popstate", readAddress);
  for (const type of ["change", "click", "submit"]) addEventListener(type, () => addressTimer && writeAddress());
  addEventListener("keyup", () => addressTimer && !beingTyped && writeAddress());
  const status = filled(byId("status"), { say: "starting" });
  ready.then(
    () => {
      document.body.classList.add("ready");
      filled(status, { say: "working" });
    },
    (error) => {
      status.hidden = true;
      setMessage(byId("notice"), `${say("no_start")} ${error?.message ?? error}`);
    },
  );
  readAddress();
}
