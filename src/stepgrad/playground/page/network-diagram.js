// The network: a tile for what each neuron computes, a line for each weight, and under each layer
// a bar for its gradient.

const percent = (share) => `${(100 * share).toFixed(3)}%`;

// Numbers from -100 to 100: a square of them, row by row, or else one row.
function paintTile(canvas, numbers, isSquare, strength = 1) {
  const width = isSquare ? Math.sqrt(numbers.length) : numbers.length;
  const image = new ImageData(width, numbers.length / width);
  numbers.forEach((x, at) => image.data.set([...(x > 0 ? [0, 99, 160] : [230, 159, 0]), 2.55 * strength * Math.abs(x)], 4 * at));
  Object.assign(canvas, { width, height: image.height }).getContext("2d").putImageData(image, 0, 0);
}

function networkDiagram({ chosen, resized }) {
  const [heads, area, bars] = ["net-heads", "net-area", "net-bars"].map((name) => h("div", { class: name }));
  const key = (name) => h("span", { class: `net-key ${name}`, say: `net_${name}` });
  const element = h("div", { class: "net-diagram" },
    heads, area,
    h("p", { class: "hint net-legend" }, key("positive"), key("negative"), h("span", { say: "net_tiles" })),
    bars,
    h("h2", { say: "net_gradients" }));
  let [shape, tiles, lines, gauges] = ["", [], [], []];

  function build(sizes) {
    const depth = sizes.length - 1;
    const x = (layer) => percent((layer + 0.5) / sizes.length);
    const y = (layer, at) => percent(0.5 + (at + 0.5 - sizes[layer] / 2) / Math.max(...sizes));
    const focused = heads.contains(document.activeElement) && document.activeElement.id;
    element.style.setProperty("--columns", sizes.length);
    element.style.setProperty("--rows", Math.max(...sizes));
    element.classList.toggle("crowded", depth > 4);

    const sizeMenu = (layer) =>
      h("select", { id: `net-size-${layer}`, "aria-label": say("net_size", { layer }), title: say("net_size", { layer }), onchange: ({ target }) => resized(sizes.with(layer, target.value).slice(1, -1)) },
        upTo(1, NETWORK.mostNeurons).map((size) => h("option", { selected: size === sizes[layer] }, String(size))));
    heads.replaceChildren(...sizes.map((_, layer) =>
      h("div", {}, layer === 0 ? say("net_input") : layer === depth ? say("net_output") : [h("span", {}, say("net_layer", { layer })), sizeMenu(layer)])));
    if (focused) byId(focused)?.focus();

    const edges = s("svg", { "aria-hidden": true });
    lines = sizes.map((size, layer) => upTo(0, size - 1).map((at) => upTo(0, (sizes[layer - 1] ?? 0) - 1).map((from) => {
      const ends = { x1: x(layer - 1), y1: y(layer - 1, from), x2: x(layer), y2: y(layer, at) };
      const line = s("line", ends);
      edges.append(s("g", { onclick: () => chosen(layer, at, from) }, s("line", { ...ends, class: "reach" }), line));
      return line;
    })));
    tiles = sizes.map((size, layer) => upTo(0, size - 1).map((at) => {
      const place = { class: "net-neuron", style: `left: ${x(layer)}; top: ${y(layer, at)}` };
      const face = h("span", { class: "net-tile" }, h("canvas"), h("b"));
      if (!layer) return h("div", place, face);
      return h("button", { ...place, "aria-label": say("net_neuron", { layer, neuron: at + 1 }), onclick: () => chosen(layer, at, 0), onkeydown: (event) => move(event, layer, at) }, face);
    }));
    area.replaceChildren(edges, ...tiles.flat());

    gauges = upTo(1, depth).map(() => h("div", { class: "net-gauge" }, h("output", { "aria-live": "off" }), h("i")));
    bars.replaceChildren(h("div"), ...gauges);
  }

  function move(event, layer, at) {
    const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    if (across === undefined) return;
    event.preventDefault();
    layer = Math.max(1, Math.min(layer + across, tiles.length - 1));
    at = Math.max(0, Math.min(at + down, tiles[layer].length - 1));
    chosen(layer, at, 0);
    tiles[layer][at].focus();
  }

  function showTile(tile, numbers, text, isSquare) {
    const [canvas, words] = tile.firstChild.children;
    paintTile(canvas, numbers ?? [0], isSquare, 0.8);
    setText(words, text);
  }

  function show({ layers, samples, inputs, kind }) {
    const sizes = [samples[0].x.length, ...layers.map((x) => x.neurons.length)];
    if (shape !== (shape = `${lang} ${sizes}`)) build(sizes);
    const isSquare = kind === "classes";
    tiles[0].forEach((tile, at) => showTile(tile, inputs?.[at], inputs ? `x${sizes[0] > 1 ? "₁₂"[at] : ""}` : samples[0].x[at], isSquare));
    layers.forEach(({ neurons, gradient, gradientText }, before) => {
      neurons.forEach(({ tile, output, isDead, parameters }, at) => {
        showTile(tiles[before + 1][at], isDead ? null : tile, isDead ? "✕" : (output ?? ""), isSquare);
        tiles[before + 1][at].classList.toggle("dead", isDead);
        lines[before + 1][at].forEach((line, from) => {
          const { number } = parameters[from];
          line.setAttribute("class", number > 0 ? "positive" : number < 0 ? "negative" : "zero");
          line.setAttribute("stroke-width", 0.6 + 4 * Math.tanh(Math.abs(number) / 3));
        });
      });
      // One scale for every network and step, from 1e-6 to 10, so that bars can be compared.
      gauges[before].firstChild.value = gradientText;
      gauges[before].style.setProperty("--share", Math.max(0, Math.min((Math.log10(gradient) + 6) / 7, 1)));
    });
  }

  function choose(layer, at, from) {
    for (const tile of tiles.slice(1).flat()) {
      tile.setAttribute("aria-pressed", tile === tiles[layer][at]);
      tile.tabIndex = tile === tiles[layer][at] ? 0 : -1;
    }
    area.querySelector("g.chosen")?.classList.remove("chosen");
    lines[layer][at][from]?.parentNode.classList.add("chosen");
  }

  return { element, show, choose };
}
