// The box that a formula is typed in. It grows with its text, and underlines a fault.

function formulaBox(onInput) {
  const field = h("textarea", { rows: 1, label: "formula", ...VERBATIM, enterkeyhint: "done" });
  // A copy of the text lies behind the field, to give it its height and to carry the mark.
  const behind = h("div", { "aria-hidden": "true" });
  const mark = (fault) => {
    const characters = [...field.value]; // as Python counts them
    const [start, end] = fault?.end > fault?.start ? [fault.start, fault.end] : [0, 0];
    const part = (...ends) => characters.slice(...ends).join("");
    behind.replaceChildren(part(0, start), end ? h("mark", {}, part(start, end)) : "", part(end), " ");
    field.setAttribute("aria-invalid", Boolean(fault));
  };
  let isUntouched = true; // Back undoes one visit to the box, not one letter
  field.addEventListener("blur", () => (isUntouched = true));
  field.addEventListener("input", () => {
    mark();
    onInput(field.value, { remember: isUntouched });
    isUntouched = false;
  });
  field.addEventListener("scroll", () => (behind.scrollTop = field.scrollTop));
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.blur();
  });
  const set = (text) => {
    setField(field, text);
    mark();
    isUntouched = true;
  };
  return { element: h("div", { class: "formula-box" }, behind, field), field, set, mark };
}

// A state's "w=1;x=2" as a Map, and back.
const valuesOf = (text) => new Map(text.split(";").filter((x) => x.includes("=")).map((x) => x.split(/=(.*)/s, 2)));
const valuesText = (values) => [...values].map(([name, text]) => `${name}=${text.replace(/[;=；＝]/g, "")}`).join(";");

// Names come and go while a formula is retyped. One that comes back gets its number back.
const retired = new Map();

function withValues(text, variables) {
  for (const [name, typed] of valuesOf(text)) retired.set(name, typed);
  return valuesText(new Map(variables.map((x) => [x.name, x.text])));
}

const withRetired = (text) => valuesText(new Map([...[...retired].slice(-60), ...valuesOf(text)]));
