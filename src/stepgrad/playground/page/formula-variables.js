// A field, a slider and a gradient for each variable. Rows last, so that a drag survives a reply.

function variableList({ typed, slid, chosen }) {
  const rows = new Map();
  const list = h("div", { class: "rows" });
  const element = h("div", { class: "variables", hidden: true },
    h("div", { class: "heads hint" }, h("span", { say: "variables" }), h("span", { say: "gradient" })), list);

  function newRow({ name, html }) {
    const field = h("input", { ...VERBATIM, "aria-label": name, oninput: () => typed(name, field.value) });
    const slider = h("input", { type: "range", oninput: () => slid(name, slider.value) });
    const gradient = h("output", { "data-gradient": name, "aria-live": "off" });
    const choose = () => chosen(name);
    const row = h("div", { class: "variable", onfocusin: choose, onclick: choose }, h("label", { title: name }, maths(html), field), slider, gradient);
    return { row, field, slider, gradient };
  }

  function show({ variables, focus, error }) {
    for (const name of rows.keys()) if (!variables.some((x) => x.name === name)) rows.delete(name);
    for (const each of variables) {
      if (!rows.has(each.name)) rows.set(each.name, newRow(each));
      const { row, field, slider, gradient } = rows.get(each.name);
      row.classList.toggle("chosen", each.name === focus);
      field.setAttribute("aria-invalid", error?.variable === each.name);
      slider.setAttribute("aria-label", say("slider_for", each));
      setField(field, each.now ?? each.text);
      if (each.reach) Object.assign(slider, { min: -each.reach, max: each.reach, step: each.reach / (String(each.reach).includes("5") ? 100 : 200), value: each.number });
      gradient.classList.toggle("hint", each.isData);
      gradient.value = each.isData ? say("data") : (each.gradient ?? "");
    }
    const wanted = variables.map((x) => rows.get(x.name).row);
    if (wanted.length !== list.children.length || wanted.some((x, at) => x !== list.children[at])) list.replaceChildren(...wanted);
    element.hidden = !variables.length;
  }

  // While a later edit is on its way, only the gradients may change.
  function showGradients({ variables }) {
    for (const { name, gradient } of variables) if (gradient && rows.has(name)) rows.get(name).gradient.value = gradient;
  }

  return { element, show, showGradients, row: (name) => rows.get(name) };
}
