// The Practice tab. The address holds the problem itself and the answers so far.

const LEVELS = ["easy", "medium", "hard"];
const UNANSWERED = { answers: "", checked: "", revealed: "", step: "1" };

function ownProblem() {
  const { text, values, data, how } = tabs.get("formula").state;
  return { level: "own", text, values, data, how: how === "forward" ? "" : how, ...UNANSWERED };
}

addTab("practice", {
  defaults: { level: "easy", text: "", values: "", data: "", how: "", ...UNANSWERED },
  mount(element, state) {
    let seed = Math.floor(Math.random() * 1e9);
    let wantsFeedback = false;
    const isOwn = () => !LEVELS.includes(state.level);

    function change(changes, options) {
      state.set(changes, options);
      update();
    }

    let level = state.level;
    const fetchProblem = newest(
      () => ({ ask: "problem", level, seed: seed++ }),
      (reply, request, isStale) => {
        if (isStale || level !== request.level || element.hidden) return;
        if (reply.error) return setMessage(fault, reply.error.message);
        state.set({ ...reply, ...UNANSWERED, level }, { remember: state.text !== "" });
        show();
      });

    function choose(chosen) {
      level = chosen;
      if (LEVELS.includes(chosen)) return fetchProblem();
      if (isOwn()) return;
      state.set(ownProblem(), { remember: true });
      show();
    }

    const levels = [...LEVELS, "own"].map((name) => h("button", { name, say: `level_${name}`, onclick: () => choose(name) }));
    const another = h("button", { say: "new_problem", onclick: () => choose(state.level) });
    const box = formulaBox((text, options) => change({ text, values: withRetired(state.values), checked: "" }, options));
    const fault = h("p", { class: "message", role: "alert", hidden: true });
    const sheet = practiceSheet({
      numberTyped: (name, text) => change({ values: valuesText(valuesOf(state.values).set(name, text)), checked: "" }),
      answered(answers) {
        state.set({ answers, checked: "" });
        score.textContent = "";
      },
    });
    const score = h("p", { class: "score", role: "status" });
    const reveal = h("button", { type: "button", onclick: () => change({ revealed: state.revealed ? "" : 1, step: 1 }) });
    const form = h("form", {
      onsubmit(event) {
        event.preventDefault();
        wantsFeedback = true;
        change({ checked: 1 });
      },
    }, sheet.element, h("div", { class: "actions" }, score, h("button", { class: "main", say: "check" }), reveal));
    const stage = h("div");
    const walk = new Walk(stage, { onStep: (index) => state.revealed && state.set({ step: index + 1 }), onResize: () => update() });
    element.append(h("div", { class: "toolbar" }, h("div", { class: "segments" }, levels), box.element, another, fault), h("aside", {}, form), stage);

    const graphOf = ({ text, data, how, revealed }) => [lang, text, data, how, revealed].join("\n");
    const update = newest(() => {
      stage.classList.toggle("graph-only", !state.revealed);
      return { ask: "practice", ...state, ...walk.request(graphOf(state)) };
    }, showReply);

    function showReply(reply, request, isStale) {
      if (isStale || element.hidden) return;
      setMessage(fault, reply.error?.message);
      box.mark(reply.error?.variable === null ? reply.error : null);
      if (reply.given) {
        state.set({ values: withValues(state.values, reply.given) });
        sheet.showGiven(reply, isOwn());
      }
      if (!reply.walk) return;
      walk.show(reply.walk, graphOf(request), state.step - 1, { follows: true });
      if (request.answers !== state.answers) return update();
      sheet.showBlanks(reply, state.answers);
      reveal.textContent = say(state.revealed ? "hide_working" : "show_working");
      showScore(reply);
      if (wantsFeedback) sheet.turnTo(reply.firstWrong);
      wantsFeedback = false;
    }

    function showScore({ blanks, earned, firstWrong }) {
      const count = blanks.filter((x) => x.verdict).length;
      const left = blanks.filter((x) => !x.verdict && x.kind !== "local").length;
      const phrase = !count ? "score_none" : firstWrong ? "score_some" : left ? "score_so_far" : "score_all";
      score.className = `score ${phrase}`;
      score.textContent = state.checked ? say(phrase, { earned, count, left }) : "";
    }

    function show() {
      level = isOwn() ? "own" : state.level;
      for (const button of levels) button.setAttribute("aria-pressed", button.name === level);
      another.hidden = isOwn();
      box.field.readOnly = !isOwn();
      box.set(state.text);
      reveal.textContent = say("show_working");
      if (state.text || isOwn()) update();
      else fetchProblem();
    }

    return { show, subject: () => ({ ask: "formula", text: state.text, values: state.values, data: state.data, how: state.how }) };
  },
});
