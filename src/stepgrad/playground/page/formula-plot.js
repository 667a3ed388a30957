// The formula against one variable. Python gives each place as a share of the width and height.

function formulaPlot(onDrag) {
  const element = s("svg", { class: "plot", role: "img", label: "plot" });
  let shown, box;

  function draw() {
    const { width, height } = element.getBoundingClientRect();
    if (!shown || !width) return;
    const { plot, tool, names } = shown;
    const left = 10 + 7.2 * Math.max(2, ...plot.up.map(([, text]) => text.length));
    box = { x: left, y: 6, width: width - left - 12, height: height - 26 };
    const at = ([across, up]) => [across * box.width, (1 - up) * box.height];
    const line = (points, name) => s("path", { class: name, d: `M${points.map(at).join("L")}` });
    const dot = (point, name, r) => point && s("circle", { class: name, cx: at(point)[0], cy: at(point)[1], r });
    const text = (x, y, anchor, words, name) => s("text", { x, y, "text-anchor": anchor, class: name }, words);
    // Where the curve has no value, or leaps right across the plot, the pen is lifted.
    const joins = (a, b) => a && Math.abs(a[1] - b[1]) < 1;
    const curve = plot.curve.map((x, n) => (x ? (joins(plot.curve[n - 1], x) ? "L" : "M") + at(x) : "")).join("");
    const nudge = tool === "nudge" && plot.nudge;
    const corner = nudge && [nudge.onTangent[0], plot.here[1]];
    element.replaceChildren(
      ...plot.up.map(([up, words]) => text(left - 6, box.y + at([0, up])[1] + 4, "end", words)),
      ...plot.across.filter((_, n) => n % 2 === 0 || plot.across[0][1].length < 6).map(([across, words]) => text(left + across * box.width + (across === 1) * 6, height - 4, across === 1 ? "end" : "middle", words)),
      s("svg", box,
        s("rect", { class: "paper", width: "100%", height: "100%" }),
        plot.up.map(([up]) => line([[0, up], [1, up]], "grid")),
        plot.across.map(([across]) => line([[across, 0], [across, 1]], "grid")),
        s("path", { class: "curve", d: curve }),
        plot.tangent && line(plot.tangent, "tangent"),
        nudge && [line([plot.here, corner, nudge.onTangent, nudge.onCurve ?? corner], "guide"), dot(nudge.onTangent, "predicted", 4.5), dot(nudge.onCurve, "real", 4.5)],
        plot.trail.length > 0 && line(plot.trail, "trail"),
        plot.trail.map((x) => dot(x, "visited", 3.5)),
        dot(plot.here, "here", 6),
        text(6, 15, "start", names[1], "axis"),
        text(box.width - 6, box.height - 6, "end", names[0], "axis")),
    );
  }

  const drag = (event) => {
    const share = (event.clientX - element.getBoundingClientRect().x - box.x) / box.width;
    onDrag(Math.max(0, Math.min(1, share)));
  };
  // A finger that comes down may be about to scroll, so it moves nothing until it taps or slides.
  let down = null;
  const isSliding = ({ x, y }) => Math.abs(x - down.x) > Math.max(4, Math.abs(y - down.y)) || down.hasSlid;
  element.addEventListener("pointerdown", ({ x, y, pointerId }) => {
    down = { x, y };
    element.setPointerCapture(pointerId);
  });
  element.addEventListener("pointermove", (event) => down && (down.hasSlid = isSliding(event)) && drag(event));
  element.addEventListener("lostpointercapture", () => (down = null));
  element.addEventListener("click", drag);
  new ResizeObserver(draw).observe(element);
  return { element, show: (what) => ((shown = what), draw()) };
}
