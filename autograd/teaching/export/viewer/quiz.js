// The quiz asks one equation at a time, since the later ones repeat its answer.
// It reaches the viewer only through the hooks that viewer.js lists.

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

function quiz(viewer) {
  const toggle = viewer.addButton("quiz", "q", () => {
    set(!on);
    viewer.go(viewer.index);
  });
  const bar = viewer.footer;
  bar.innerHTML = `<button class="v-check main" data-say="check"></button>
    <button class="v-reveal" data-say="reveal"></button><span class="v-verdict" role="status"></span>`;
  const [checkButton, revealButton, verdict] = bar.children;
  const solved = new Set(); // "step place" of each answer given
  let on, asked = [];

  function set(wanted) {
    on = wanted;
    solved.clear();
    toggle.setAttribute("aria-pressed", on);
  }

  function tell(phrase) {
    verdict.className = `v-verdict ${phrase}`;
    verdict.textContent = viewer.words[phrase] ?? "";
  }

  function decorate(section) {
    const answers = all(section, ".answer");
    asked = [];
    bar.hidden = !on || !answers.length;
    if (bar.hidden) return;
    for (const part of all(section, ".group, .equation, .note")) {
      part.hidden = asked.length > 0;
      if (part.hidden || !part.matches(".equation")) continue;
      for (const answer of all(part, ".answer")) {
        const name = `${viewer.index} ${answers.indexOf(answer)}`;
        if (solved.has(name)) continue;
        const input = document.createElement("input");
        input.setAttribute("aria-label", viewer.words.your_answer);
        input.autocomplete = "off";
        answer.replaceWith(input);
        asked.push({ name, input, wanted: answer.dataset.answers.split(" ").map(Number) });
      }
    }
    checkButton.hidden = revealButton.hidden = !asked.length;
    tell(asked.length ? "ask" : "");
    return asked[0]?.input;
  }

  function check() {
    const wrong = asked.filter((x) => !x.wanted.some((number) => accepts(x.input.value, number))).map((x) => x.input);
    if (!wrong.length) {
      settle();
      return tell("correct");
    }
    const isWrong = (input) => wrong.includes(input) && input.value.trim() !== "";
    for (const { input } of asked) input.setAttribute("aria-invalid", isWrong(input));
    tell(wrong.some(isWrong) ? "wrong" : "ask");
    viewer.point(wrong[0]);
  }

  function settle() {
    for (const { name } of asked) solved.add(name);
    viewer.refresh();
  }

  checkButton.addEventListener("click", check);
  revealButton.addEventListener("click", settle);
  set(false);
  return { decorate, isAsking: () => asked.length > 0, answer: check, playing: () => set(false), loaded: () => solved.clear() };
}
