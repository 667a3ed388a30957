// The given numbers, and a blank for each number to work out, with the marker's word on it.

function practiceSheet({ numberTyped, answered }) {
  const given = h("div", { class: "given" });
  const groups = { value: h("div"), gradient: h("div"), local: h("div") };
  const locals = h("details", {}, h("summary", { say: "locals" }), groups.local);
  const element = h("div", { class: "sheet" },
    h("p", { class: "hint", say: "practice_hint" }),
    h("h3", { say: "given" }), given,
    h("h3", { class: "forward", say: "forward_pass" }), groups.value,
    h("h3", { class: "backward", say: "backward_pass" }), groups.gradient,
    locals);
  let blanks = new Map();

  function showGiven(reply, isOwn) {
    const fields = () => [...given.querySelectorAll("input")];
    if (String(fields().map((x) => x.name)) !== String(reply.given.map((x) => x.name))) {
      given.replaceChildren(...reply.given.map(({ name, html }) =>
        h("label", {}, maths(`${html} =`), h("input", { ...VERBATIM, name, "aria-label": name, oninput: ({ target }) => numberTyped(name, target.value) }))));
    }
    fields().forEach((field, at) => {
      setField(field, reply.given[at].text);
      Object.assign(field, { readOnly: !isOwn, tabIndex: isOwn ? 0 : -1 });
      field.setAttribute("aria-invalid", reply.error?.variable === field.name);
    });
  }

  function newBlank({ key, html }, at) {
    const feedback = h("p", { class: "feedback", id: `feedback-${at}` });
    const field = h("input", {
      ...VERBATIM,
      "aria-label": key,
      "aria-describedby": feedback.id,
      maxlength: 200,
      oninput() {
        showVerdict(blanks.get(key), {});
        answered([...blanks].filter(([, x]) => x.field.value).map(([name, x]) => `${name}:${x.field.value}`).join("\n"));
      },
    });
    const sign = h("span", { class: "sign", role: "img" });
    return { row: h("div", { class: "question" }, h("label", {}, maths(html), "=", field, sign), feedback), field, sign, feedback };
  }

  function showVerdict({ row, field, sign, feedback }, { verdict, feedback: words }) {
    row.dataset.verdict = verdict ?? "";
    field.setAttribute("aria-invalid", verdict === "wrong");
    sign.textContent = { right: "✓", follows: "✓", wrong: "✗" }[verdict] ?? "";
    sign.setAttribute("aria-label", verdict ? say(`verdict_${verdict}`) : "");
    feedback.textContent = words ?? "";
  }

  function showBlanks(reply, answers) {
    if (String([...blanks.keys()]) !== String(reply.blanks.map((x) => x.key))) {
      blanks = new Map(reply.blanks.map((x, at) => [x.key, newBlank(x, at)]));
      for (const kind in groups) groups[kind].replaceChildren(...reply.blanks.filter((x) => x.kind === kind).map((x) => blanks.get(x.key).row));
    }
    const typed = new Map(answers.split("\n").map((x) => x.split(/:(.*)/, 2)));
    for (const each of reply.blanks) {
      setField(blanks.get(each.key).field, typed.get(each.key) ?? "");
      showVerdict(blanks.get(each.key), each);
    }
    locals.hidden = !groups.local.children.length;
    locals.open ||= reply.blanks.some((x) => x.kind === "local" && x.verdict);
  }

  // To the mistake; or else, for someone who checks as they go, on to the next blank.
  function turnTo(wrong) {
    const inOrder = [...element.querySelectorAll(".question input")];
    const at = inOrder.indexOf(document.activeElement);
    const next = at < 0 ? null : inOrder.slice(at).find((x) => !x.value);
    blanks.get(wrong)?.row.scrollIntoView({ block: "nearest" });
    if (!wrong) next?.focus();
  }

  return { element, showGiven, showBlanks, turnTo };
}
