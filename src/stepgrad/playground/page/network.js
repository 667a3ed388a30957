// The Network tab. The state holds the whole run, and Python takes it on a short slice at a time.

const NETWORK = DATA.network;
const UNTRAINED = { weights: "", memory: "", losses: "", steps: "" };

addTab("network", {
  defaults: { ...NETWORK.defaults, view: "train", sample: "1", detail: "neuron", step: "" },
  mount(element, state) {
    let last = null; // the newest reply that has a network
    let [isPlaying, askedAt, stepsOwed] = [false, 0, 0];
    let restarts = 0;
    let lastGood = NETWORK.defaults; // the settings that "Start again" returns to from a fault

    function change(changes, options) {
      state.set(changes, options);
      setMessage(stopped, "");
      showControls();
      update();
    }

    // A field that keeps the focus keeps its text, and on a phone no button takes the focus from it.
    const leaveField = () => element.querySelector("input:not([type]):focus")?.blur();

    function restart(changes) {
      leaveField();
      [isPlaying, stepsOwed, restarts] = [false, 0, restarts + 1];
      change({ ...UNTRAINED, step: "", ...changes }, { remember: true });
    }

    const choosePreset = (name) => restart({ ...NETWORK.defaults, ...NETWORK.presets[name], sample: 1 });

    // The weights that training starts from outlast "Start again"; those edited on the way do not.
    function setWeight(index, text) {
      const numbers = (state.weights || state.start || last.state.weights).split(";");
      numbers[index] = text.replaceAll(";", ",").trim() || " ";
      change({ [state.weights ? "weights" : "start"]: numbers.join(";") });
    }

    function play(wanted) {
      if (wanted === isPlaying) return;
      if (wanted) leaveField();
      [isPlaying, askedAt] = [wanted, performance.now()];
      if (wanted) change({ view: "train" }, { remember: true });
      else showControls();
    }

    function takeStep() {
      leaveField();
      isPlaying = false;
      stepsOwed += 1;
      change({});
    }

    const startAgain = () => restart(fault.hidden ? {} : { ...lastGood, ...UNTRAINED, sample: 1, view: "train", detail: "neuron" });

    function look(changes) {
      isPlaying = false;
      change({ step: "", ...changes }, { remember: true });
      element.scrollIntoView({ block: "start" });
    }

    function chooseNeuron(...place) {
      editor.choose(...place);
      diagram.choose(...place);
    }

    const presets = h("select", { id: "net-preset", label: "net_presets", onchange: () => choosePreset(presets.value) },
      h("option", { value: "", hidden: true, say: "net_presets" }),
      Object.keys(NETWORK.presets).map((value) => h("option", { value, say: `net_preset_${value}` })));
    const back = h("button", { id: "net-back", say: "net_back", onclick: () => (look({ view: "train" }), playButton.focus()) });
    const playButton = h("button", { id: "net-play", class: "main", onclick: () => play(!isPlaying) });
    const count = h("output", { id: "net-steps", "aria-live": "off" });
    const note = h("p", { class: "net-note" });
    const [fault, stopped] = ["net-fault", "net-stopped"].map((id) => h("p", { id, class: "message", role: "alert", hidden: true }));
    const settings = networkSettings(state, { change, restart, choosePreset });
    const diagram = networkDiagram({
      chosen: (...place) => (element.classList.add("editing"), chooseNeuron(...place)),
      resized: (sizes) => restart({ hidden: sizes.join(), start: "" }),
    });
    const editor = weightEditor({ chosen: chooseNeuron, began: () => play(false), edited: setWeight });
    const chooseSample = (sample) => change({ sample });
    const [plot, curve] = [dataPlot(chooseSample), lossPlot()];
    const picker = samplePicker(chooseSample, (detail) => look({ view: "walk", detail }));
    const stage = h("div");
    const walk = new Walk(stage, { onStep: (index) => state.set({ step: index + 1 }), onResize: () => update() });
    element.classList.add("net-empty");
    element.append(
      h("div", { class: "net-bar" },
        h("div", { class: "net-where" }, presets, back),
        h("div", { class: "net-transport" },
          playButton,
          h("button", { id: "net-step", say: "net_step", onclick: takeStep }),
          h("button", { id: "net-restart", say: "net_restart", onclick: startAgain }),
          count)),
      h("div", { class: "net-notes" }, note, fault, stopped),
      settings.element,
      diagram.element,
      editor.element,
      h("div", { class: "net-results" }, plot.element, curve.element, picker.element),
      stage);

    // Slow enough at first to be watched, however quick the computer, and then faster and faster.
    function stepsDue() {
      if (!isPlaying) return Math.min(stepsOwed, 1);
      const seconds = (performance.now() - askedAt) / 1000;
      askedAt = performance.now();
      return Math.ceil(Math.min(seconds, 1) * (15 + Math.min(Number(state.steps) || 0, 4000) / 2));
    }

    const subject = () => ({ ask: "network", ...state });
    const graphOf = ({ data, hidden, activation, loss, detail }) => [lang, data, hidden, activation, loss, detail].join();
    const update = newest(() => ({ ...subject(), restarts, train: stepsDue(), ...(state.view === "walk" && walk.request(graphOf(state))) }), showReply);

    function showReply(reply, request, isStale) {
      // Steps taken from a state that has since been changed are dropped.
      const isOutdated = request.restarts !== restarts || Object.keys(NETWORK.defaults).some((key) => state[key] !== request[key]);
      if (isOutdated && (request.train || reply.error)) return;
      if (request.train && reply.steps) state.set(reply.state);
      if (request.train) stepsOwed = Math.max(0, stepsOwed - 1);
      if (reply.error || reply.stopped) [isPlaying, stepsOwed] = [false, 0];
      setMessage(fault, reply.error && (last ? reply.error.message : say("net_bad_link", reply.error)));
      if (reply.stopped) setMessage(stopped, say(`net_${reply.stopped}`, { step: reply.steps, loss: reply.lossText }));
      element.classList.toggle("faulty", Boolean(reply.error));
      showControls();
      if (reply.layers) lastGood = Object.fromEntries(Object.keys(NETWORK.defaults).map((key) => [key, request[key]]));
      if (element.hidden) return;
      if (reply.layers) showNetwork((last = reply), isStale);
      if (reply.walk && state.view === "walk") walk.show(reply.walk, graphOf(request), state.step === "" ? reply.firstBackward : state.step - 1);
      if (!isStale && (isPlaying || stepsOwed)) setTimeout(() => (isPlaying || stepsOwed) && update(), 25);
    }

    function showNetwork(reply, isStale) {
      const sample = Math.max(1, Math.min(Math.round(state.sample) || 1, reply.samples.length));
      element.classList.remove("net-empty");
      count.value = say("net_steps", { step: reply.steps });
      diagram.show(reply);
      editor.show(reply, isStale);
      diagram.choose(...editor.place());
      plot.show(reply, sample);
      curve.show(reply);
      picker.show(reply, sample);
    }

    function showControls() {
      const chosen = Object.keys(NETWORK.defaults).filter((key) => !(key in UNTRAINED));
      const isInForce = (name) => chosen.every((key) => state[key] === (NETWORK.presets[name][key] ?? NETWORK.defaults[key]));
      const preset = Object.keys(NETWORK.presets).find(isInForce);
      const isWalking = state.view === "walk";
      setField(presets, preset ?? "");
      setText(note, say(`net_note_${preset ?? "own"}`));
      setText(playButton, say(isPlaying ? "net_pause" : "net_play"));
      playButton.classList.toggle("playing", isPlaying);
      element.classList.toggle("walking", isWalking);
      settings.show();
      picker.press(isWalking && state.detail);
    }

    addEventListener("keydown", (event) => {
      if (event.key !== " " || element.hidden || state.view === "walk" || event.target !== document.body) return;
      event.preventDefault();
      play(!isPlaying);
    });

    function show() {
      leaveField();
      [isPlaying, stepsOwed] = [false, 0];
      change({});
    }

    return { show, hide: () => play(false), subject };
  },
});

// Text that is written again during a click can swallow it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
