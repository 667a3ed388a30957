// What is trained, on what, and how. The rate and the optimiser can change in mid-run.

const NETWORK_RATES = [0.001, 0.003, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1, 2, 3, 5, 10];

const upTo = (first, last) => Array.from({ length: last - first + 1 }, (_, at) => first + at);

function networkSettings(state, { change, restart, choosePreset }) {
  const menus = {};
  const menu = (key, values, act) =>
    (menus[key] = h("select", { id: `net-${key}`, onchange: () => act(menus[key].value) },
      values.map((value) => (typeof value === "number" ? h("option", {}, String(value)) : h("option", { value, say: `net_${key}_${value}` })))));
  const row = (key, ...controls) => h("div", { class: "net-setting" }, h("label", { for: `net-${key}`, say: `net_${key}` }), h("div", {}, controls));
  const sizes = () => (state.hidden === "0" ? [] : state.hidden.split(","));
  const lossesFor = (data) => (Object.hasOwn(NETWORK.losses, data) ? NETWORK.losses[data] : []);

  function setData(data) {
    if (data === "example") return choosePreset("example");
    const keepsLoss = lossesFor(data).includes(state.loss) && lossesFor(data)[0] === lossesFor(state.data)[0];
    restart({ data, loss: keepsLoss ? state.loss : lossesFor(data)[0], start: "", sample: 1, ...(state.data === "example" && { biases: "trained" }) });
  }

  function setDepth(depth) {
    const kept = sizes().map((size) => Math.max(1, Math.min(Math.round(size) || 4, NETWORK.mostNeurons)));
    restart({ hidden: upTo(1, Number(depth)).map((at) => kept[at - 1] ?? kept.at(-1) ?? 4).join() || "0", start: "" });
  }

  const redraw = h("button", { id: "net-redraw", label: "net_redraw", onclick: () => restart({ seed: (Math.abs(Math.round(state.seed) || 0) + 1) % 1e6, start: "" }) },
    s("svg", { viewBox: "0 0 20 20", "aria-hidden": true },
      s("rect", { x: 1.5, y: 1.5, width: 17, height: 17, rx: 4 }), [6, 10, 14].map((at) => s("circle", { cx: at, cy: at, r: 1.6 }))));
  const rate = h("input", { ...VERBATIM, id: "net-rate", onchange: () => change({ rate: rate.value.trim() || state.rate }) });
  const slider = h("input", { type: "range", max: NETWORK_RATES.length - 1, label: "net_rate", oninput: () => change({ rate: NETWORK_RATES[slider.value] }) });
  const biases = h("input", { type: "checkbox", id: "net-biases", onchange: () => change({ biases: biases.checked ? "trained" : "fixed", memory: "" }) });
  const element = h("aside", { class: "net-settings" },
    row("data", menu("data", Object.keys(NETWORK.losses), setData)),
    row("depth", menu("depth", upTo(0, NETWORK.mostLayers), setDepth)),
    row("activation", menu("activation", NETWORK.activations, (activation) => restart({ activation }))),
    row("init", menu("init", [...NETWORK.inits, "given"], (init) => restart({ init, start: "" })), redraw),
    row("loss", menu("loss", [...new Set(Object.values(NETWORK.losses).flat())], (loss) => restart({ loss }))),
    row("optimizer", menu("optimizer", Object.keys(NETWORK.rates), (optimizer) => change({ optimizer, rate: NETWORK.rates[optimizer], memory: "" }, { remember: true }))),
    row("rate", rate, slider),
    h("label", { class: "net-check" }, biases, h("span", { say: "net_biases" })));

  // Only when they have changed: training must not disturb an open menu, or a half-typed rate.
  let shown = null;
  function show() {
    const values = { ...state, ...UNTRAINED, depth: sizes().length, init: state.start ? "given" : state.init };
    if (shown === (shown = JSON.stringify(values))) return;
    for (const key in menus) menus[key].value = values[key];
    for (const option of menus.loss.options) option.hidden = option.disabled = !lossesFor(state.data).includes(option.value);
    Object.assign(menus.init.lastChild, { hidden: !state.start, disabled: !state.start });
    setField(rate, state.rate);
    slider.value = NETWORK_RATES.findLastIndex((x) => x <= state.rate);
    slider.setAttribute("aria-valuetext", state.rate);
    biases.checked = state.biases !== "fixed";
  }

  return { element, show };
}
