// Under the plot: nudge the chosen variable, or take gradient steps on it.

const RATES = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.5, 2, 3, 5, 10];

// `change(changes)` sets the state and asks again; `settle()` ends a trail where it has got to.
function formulaTools(state, { change, settle, drag }) {
  const plot = formulaPlot(drag);
  const choose = (tool) => h("button", { say: tool, onclick: () => change({ ...settle(), tool }) });
  const choices = { nudge: choose("nudge"), descend: choose("descend") };

  const nudgeName = h("span");
  const nudgeField = h("input", { ...VERBATIM, label: "nudge_by", oninput: () => change({ nudge: nudgeField.value }) });
  const nudgeSlider = h("input", { type: "range", label: "nudge_by", oninput: () => change({ nudge: nudgeSlider.value }) });
  const [predicted, real, product] = [h("output", { id: "predicted" }), h("output", { id: "real" }), h("small")];
  const nudging = h("div", { class: "tool" },
    h("div", { class: "setting" }, nudgeName, nudgeField, nudgeSlider),
    h("div", { class: "changes" },
      h("p", { class: "predicted" }, h("span", { say: "predicted" }), predicted, product),
      h("p", { class: "real" }, h("span", { say: "real" }), real, h("small", { say: "on_curve" }))));

  let mostUpdates = 0;
  const rateField = h("input", { ...VERBATIM, label: "learning_rate", oninput: () => change({ rate: rateField.value }) });
  const rateSlider = h("input", { type: "range", max: RATES.length - 1, label: "learning_rate", oninput: () => change({ rate: RATES[rateSlider.value] }) });
  const stepButton = h("button", { class: "main", say: "take_step", onclick: () => change({ updates: Math.min(Number(state.updates) + 1, mostUpdates) }) });
  const resetButton = h("button", { say: "start_again", onclick: () => change({ updates: 0 }) });
  const ending = h("p", { role: "status" });
  const descending = h("div", { class: "tool" },
    h("div", { class: "setting" }, h("span", { say: "rate" }), rateField, rateSlider),
    h("div", { class: "buttons" }, stepButton, resetButton),
    ending);

  const dataWords = h("span");
  const dataBox = h("input", {
    type: "checkbox",
    onchange() {
      const others = state.data.split(";").filter((x) => x && x !== dataBox.name);
      change({ ...settle(), focus: dataBox.name, data: [...others, ...(dataBox.checked ? [dataBox.name] : [])].join(";") });
    },
  });
  const segments = h("div", { class: "segments" }, Object.values(choices));
  const element = h("div", { class: "tools", hidden: true }, segments, plot.element, nudging, descending, h("label", { class: "hint data" }, dataBox, dataWords));

  const toolInUse = () => (state.tool === "descend" ? "descend" : "nudge");

  // All that can be shown while a later edit is on its way, since it touches no control.
  function showResults({ plot: shown, variables, focus: name, output }) {
    if (!shown) return;
    if (shown.nudge) {
      predicted.value = shown.nudge.predicted;
      product.textContent = `${variables.find((x) => x.name === name).gradient} × ${shown.nudge.text}`;
      real.value = shown.nudge.real ?? say("undefined");
    }
    const count = Math.max(0, shown.trail.length - 1);
    ending.className = `hint ${shown.ending}`;
    ending.textContent = say(shown.ending || (count ? "taken" : "step_rule"), { name, count, value: output.text });
    plot.show({ plot: shown, tool: toolInUse(), names: [name, output.name] });
  }

  function show(reply) {
    const shown = reply.plot;
    element.hidden = !shown;
    if (!shown) return;
    const { name, html, reach, isData } = reply.variables.find((x) => x.name === reply.focus);
    for (const each in choices) choices[each].setAttribute("aria-pressed", each === toolInUse());
    segments.hidden = !shown.nudge;
    nudging.hidden = !shown.nudge || toolInUse() !== "nudge";
    descending.hidden = !shown.nudge || toolInUse() !== "descend";
    Object.assign(dataBox, { name, checked: isData });
    dataWords.textContent = say("is_data", { name });
    if (shown.nudge) {
      nudgeName.replaceChildren(maths(`Δ${html}`));
      setField(nudgeField, state.nudge || shown.nudge.text);
      Object.assign(nudgeSlider, { min: -reach / 2, max: reach / 2, step: reach / 200, value: shown.nudge.by });
    }
    setField(rateField, state.rate);
    rateSlider.value = RATES.findLastIndex((x) => x <= shown.rate);
    mostUpdates = shown.mostUpdates;
    stepButton.disabled = ["ran_away", "left_domain"].includes(shown.ending) || shown.trail.length > mostUpdates;
    resetButton.disabled = !shown.trail.length;
    showResults(reply);
  }

  return { element, show, showResults };
}
