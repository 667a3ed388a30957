// The Formula tab.

const BLANK_FORMULA = { text: "", values: "", data: "", focus: "", how: "", tool: "nudge", nudge: "", rate: "0.1", updates: "0", step: "" };

addTab("formula", {
  defaults: { ...BLANK_FORMULA, ...DATA.opening.state },
  mount(element, state) {
    let last = null; // the newest reply that has variables
    let reaches = {}; // of the sliders, which keep them while they move

    function change(changes, options) {
      state.set(changes, options);
      examples.value = "";
      update();
    }

    // The variable stays where its gradient steps have taken it, and the trail is rubbed out.
    function settle() {
      const moved = state.updates !== "0" && last?.variables.find((x) => x.now);
      return { updates: 0, values: moved ? valuesText(valuesOf(state.values).set(moved.name, moved.now)) : state.values };
    }

    function setValue(name, text) {
      change({ updates: 0, focus: name, values: valuesText(valuesOf(settle().values).set(name, text)) });
    }

    function slid(name, text) {
      setField(variables.row(name).field, text);
      setValue(name, text);
    }

    const box = formulaBox((text, options) => change({ updates: 0, values: withRetired(settle().values), text }, options));
    const fault = h("p", { class: "message", role: "alert", hidden: true });
    const variables = variableList({
      typed: (name, text) => (delete reaches[name], setValue(name, text)),
      slid,
      chosen: (name) => name === last.focus || change({ ...settle(), focus: name, nudge: "" }),
    });
    const tools = formulaTools(state, {
      change,
      settle,
      drag(share) {
        const { slider } = variables.row(last.focus);
        slider.value = (2 * share - 1) * slider.max;
        slid(last.focus, slider.value);
      },
    });
    let isByKeys = false;
    const examples = h("select", {
      class: "examples",
      label: "examples",
      onpointerdown: () => (isByKeys = false),
      onkeydown: () => (isByKeys = true),
      onchange() {
        state.set({ ...BLANK_FORMULA, ...DATA.examples[examples.value].state }, { remember: true });
        show();
        if (!isByKeys) examples.blur(); // so that the arrow keys step
      },
    });
    const how = h("select", { class: "how", label: "how", onchange: () => change({ how: how.value, step: "" }, { remember: true }) },
      ["", "op", "named", "forward"].map((value) => h("option", { value, say: `how_${value}` })));
    const stage = h("div");
    const practise = h("button", { say: "try_it", onclick: () => openTab("practice", ownProblem()) });
    // With no step in the address it shows the last, where every number is in place.
    const walk = new Walk(stage, { onStep: (index) => state.set({ step: walk.isAtEnd ? "" : index + 1 }), onResize: () => update(), button: practise });
    element.append(h("div", { class: "toolbar" }, box.element, examples, fault), how, h("aside", {}, variables.element, tools.element), stage);

    const subject = () => ({ ask: "formula", ...state });
    const graphOf = ({ text, data, how, focus }) => [lang, text, data, how, how === "forward" && focus].join("\n");
    const update = newest(() => ({ ...subject(), reaches, ...walk.request(graphOf(state)) }), showReply);

    function showReply(reply, request, isStale) {
      if (element.hidden) return;
      if (reply.walk) walk.show(reply.walk, graphOf(request), state.step === "" ? Infinity : state.step - 1);
      if (isStale && reply.walk) {
        variables.showGradients(reply);
        tools.showResults(reply);
      }
      if (isStale) return;
      setMessage(fault, reply.error?.message);
      box.mark(reply.error?.variable === null ? reply.error : null);
      element.classList.toggle("faulty", Boolean(reply.error));
      if (!reply.variables) return;
      last = reply;
      state.set({ values: withValues(state.values, reply.variables) });
      reaches = Object.fromEntries(reply.variables.map((x) => [x.name, x.reach]));
      variables.show(reply);
      if (reply.walk) tools.show(reply);
    }

    function show() {
      box.set(state.text);
      how.value = state.how;
      examples.replaceChildren(
        h("option", { value: "", hidden: true }, say("examples")),
        ...DATA.examples.map((each, value) => h("option", { value }, each[lang])));
      const isOn = (example) => Object.entries({ ...BLANK_FORMULA, ...example.state }).every(([key, x]) => key === "step" || state[key] === x);
      const found = DATA.examples.findIndex(isOn);
      // An example's name stands in the list only where it was picked, and has room.
      examples.value = found >= 0 && examples === document.activeElement && innerWidth >= 900 ? found : "";
      reaches = {};
      const { replies } = DATA.opening;
      if (isOn(DATA.opening) && replies[lang] && !last) showReply(replies[lang], state, false);
      else update();
    }

    return { show, subject };
  },
});
