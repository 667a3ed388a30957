// The data with the network's answer, the loss, and the sample to walk through.
// Python gives each place as a share of the plot's width and height.

const plotPoint = ([across, up]) => [+(100 * across).toFixed(2), +(100 - 100 * up).toFixed(2)];
const stretched = (...paths) => s("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...paths);
const plotLine = (points, name) => s("path", { class: name, d: `M${points.map(plotPoint).join("L")}` });
const plotText = (x, y, words, attributes) => s("text", { x: percent(x), y: percent(1 - y), ...attributes }, String(words));

// Where a square of numbers crosses 0, cell by cell.
function zeroLine(numbers) {
  const side = Math.sqrt(numbers.length);
  let path = "";
  for (const row of upTo(0, side - 2)) {
    for (const column of upTo(0, side - 2)) {
      const corners = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([x, y]) => [column + x, row + y, numbers[(row + y) * side + column + x]]);
      const crossings = corners.flatMap((from, at) => {
        const to = corners[(at + 1) % 4];
        const share = from[2] / (from[2] - to[2]);
        return from[2] > 0 === to[2] > 0 ? [] : [[0, 1].map((axis) => ((100 * (from[axis] + share * (to[axis] - from[axis]))) / (side - 1)).toFixed(2))];
      });
      path += crossings.map((point, at) => (at % 2 ? "L" : "M") + point).join("");
    }
  }
  return s("path", { class: "answer", d: path });
}

function dataPlot(onPick) {
  const [title, score, canvas] = [h("span"), h("output", { id: "net-right", "aria-live": "off" }), h("canvas")];
  const picture = s("svg", { role: "img", label: "net_plot" });
  const frame = h("div", { class: "net-frame", onclick: pick }, canvas, picture);
  let places = [];

  function pick({ clientX, clientY }) {
    const { x, y, width, height } = frame.getBoundingClientRect();
    const distances = places.map(([across, up]) => Math.hypot(x + across * width - clientX, y + (1 - up) * height - clientY));
    if (places.length) onPick(distances.indexOf(Math.min(...distances)) + 1);
  }

  const dot = ([across, up], name, r) => s("circle", { class: name, cx: percent(across), cy: percent(1 - up), r });

  const withData = ({ kind, samples, across, up, sums, curve }, sample) => [
    stretched(sums ? zeroLine(sums) : plotLine(curve.map((y, at) => [at / (curve.length - 1), y]), "answer")),
    ...across.filter(([at]) => at > 0.1 && at < 0.97).map(([at, number]) => plotText(at, 0, number, { dy: -4, "text-anchor": "middle" })),
    ...up.filter(([at]) => at > 0.1 && at < 0.97).map(([at, number]) => plotText(0, at, number, { dx: 4, dy: 4 })),
    dot(samples[sample - 1].place, "chosen", 9),
    ...samples.map(({ place, isPositive }) => dot(place, kind === "classes" && !isPositive ? "negative" : "positive", 4)),
  ];

  // A lone sample: each output as a bar, with a mark at its target.
  const withBars = ({ bars, samples: [{ y, output }] }) => bars.flatMap(([made, wanted], at) => {
    const [middle, height] = [(at + 0.5) / bars.length, (number) => 0.14 + 0.72 * number];
    return [
      s("rect", { x: percent(middle - 0.1), y: percent(1 - height(made)), width: "20%", height: percent(0.72 * made) }),
      stretched(plotLine([[middle - 0.17, height(wanted)], [middle + 0.17, height(wanted)]], "target")),
      plotText(middle, 0, output[at], { dy: -6, "text-anchor": "middle", class: "made" }),
      plotText(middle, 1, say("net_target", { target: y[at] }), { dy: 16, "text-anchor": "middle" }),
    ];
  });

  function show(reply, sample) {
    places = reply.bars ? [] : reply.samples.map((x) => x.place);
    setText(title, say(`net_plot_${reply.kind}`));
    score.value = reply.sums ? say("net_right", { right: reply.right, count: places.length }) : "";
    const shades = reply.sums ? reply.layers.at(-1).neurons[0].tile : [0];
    paintTile(canvas, shades, true, 0.42);
    // The outermost numbers lie on the frame, so half of their cells lie outside it.
    canvas.style.scale = 1 + 1 / Math.max(1, Math.sqrt(shades.length) - 1);
    picture.replaceChildren(...(reply.bars ? withBars(reply) : withData(reply, sample)));
  }

  return { element: h("div", { class: "net-plot" }, h("h2", {}, title, score), frame), show };
}

function lossPlot() {
  const number = h("output", { id: "net-loss-now", "aria-live": "off" });
  const picture = s("svg", { role: "img", label: "net_curve" });

  function show({ losses, lossText, steps }) {
    const [top, end] = [Math.max(...losses.map(([, loss]) => loss)), Math.max(steps, 10)];
    const points = losses.map(([step, loss]) => [0.02 + (0.95 * step) / end, 0.8 * (loss / (top || 1)) + 0.03]);
    const [across, up] = points.at(-1);
    number.value = lossText;
    picture.replaceChildren(
      stretched(plotLine([[0, 0.83], [1, 0.83]], "grid"), plotLine(points, "loss")),
      s("circle", { class: "positive", cx: percent(across), cy: percent(1 - up), r: 3.5 }),
      plotText(0, 0.83, top.toPrecision(2).replace("+", ""), { dx: 4, dy: -4 }),
      plotText(1, 0.83, say("net_span", { end }), { dx: -4, dy: -4, "text-anchor": "end" }));
  }

  return { element: h("div", { class: "net-curve" }, h("h2", {}, h("span", { say: "net_loss" }), number), h("div", { class: "net-frame" }, picture)), show };
}

function samplePicker(onPick, onWalk) {
  const menu = h("select", { id: "net-sample", label: "net_pick", onchange: () => onPick(menu.value) });
  const facts = h("p", { class: "hint", id: "net-facts" });
  const buttons = ["neuron", "layer"].map((detail) =>
    h("button", { id: `net-by-${detail}`, value: detail, say: `net_by_${detail}`, onclick: (event) => (event.detail && event.target.blur(), onWalk(detail)) }));
  const element = h("div", { class: "net-picker" },
    h("h2", { say: "net_walk" }), h("div", { class: "net-ways" }, menu, buttons), facts);
  let built = "";

  function show({ samples }, sample) {
    if (built !== (built = `${lang} ${samples.length}`)) {
      menu.replaceChildren(...samples.map((_, at) => h("option", { value: at + 1 }, say("net_sample", { sample: at + 1 }))));
    }
    setField(menu, sample);
    const { x, y, output } = samples[sample - 1];
    const listed = (numbers) => (numbers.length > 1 ? `(${numbers.join(", ")})` : numbers[0]);
    setText(facts, say("net_facts", { x: listed(x), y: listed(y), output: listed(output) }));
  }

  return { element, show, press: (detail) => buttons.forEach((x) => x.setAttribute("aria-pressed", x.value === detail)) };
}
