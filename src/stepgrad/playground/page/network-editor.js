// One neuron's weights and bias, each with a field and its gradient, and a slider for one of them.

function weightEditor({ chosen, began, edited }) {
  const menu = h("select", { id: "net-neuron", label: "net_which", onchange: () => chosen(...menu.value.split(",").map(Number), 0) });
  const slider = h("input", {
    type: "range",
    id: "net-slider",
    min: -4, max: 4, step: 0.01,
    oninput() {
      began();
      setField(cells.children[place[2]].querySelector("input"), slider.value);
      edited(indexOf(place[2]), slider.value);
    },
  });
  const cells = h("div", { class: "net-weights" });
  const hint = h("p", { class: "hint" });
  const element = h("div", { class: "net-editor", hidden: true }, menu, slider, cells, hint);
  let [layers, place, shape, built] = [[], [1, 0, 0], "", ""]; // the layer from 1, its neuron, and the parameter

  const neuron = () => layers[place[0] - 1]?.neurons[place[1]];
  const indexOf = (at) => layers.flatMap((x) => x.neurons).flatMap((x) => x.parameters).indexOf(neuron().parameters[at]);

  function cell({ name, html }, at) {
    const field = h("input", {
      ...VERBATIM,
      name,
      "aria-label": name,
      onfocus: () => (began(), chosen(place[0], place[1], at)),
      oninput: () => (began(), edited(indexOf(at), field.value)),
    });
    return h("div", { class: "net-weight" }, h("label", {}, maths(html), field), h("output", { "aria-live": "off" }));
  }

  // A reply that a later edit has overtaken must not pull the controls back.
  function draw(isStale) {
    const { parameters, isDead } = neuron();
    const isNew = built !== (built = `${shape} ${parameters.map((x) => x.name)}`);
    if (isNew) cells.replaceChildren(...parameters.map(cell));
    setField(menu, place.slice(0, 2).join());
    setText(hint, say(isDead ? "net_is_dead" : "net_edit"));
    parameters.forEach(({ text, gradient }, at) => {
      const [field, output] = cells.children[at].querySelectorAll("input, output");
      if (!isStale && field !== document.activeElement) setField(field, text);
      output.value = gradient;
      cells.children[at].classList.toggle("chosen", at === place[2]);
    });
    const { name, number } = parameters[place[2]];
    slider.setAttribute("aria-label", say("net_slider", { name }));
    if (isStale || Math.abs(slider.value - number) < 1e-9 * slider.max) return;
    const reach = Math.max(4, Math.ceil(Math.abs(number)));
    Object.assign(slider, { min: -reach, max: reach, step: reach / 400, value: number });
  }

  function show(reply, isStale) {
    layers = reply.layers;
    element.hidden = false;
    const isNewShape = shape !== (shape = `${lang} ${reply.samples[0].x.length} ${layers.map((x) => x.neurons.length)}`);
    if (isNewShape) {
      menu.replaceChildren(...layers.flatMap(({ neurons }, before) =>
        neurons.map((_, at) => h("option", { value: `${before + 1},${at}` }, say("net_neuron", { layer: before + 1, neuron: at + 1 })))));
      if (!neuron()?.parameters[place[2]]) place = [1, 0, 0];
    }
    draw(isStale && !isNewShape);
  }

  return { element, show, place: () => place, choose: (...where) => ((place = where), draw()) };
}
