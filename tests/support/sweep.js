// Presses Next through a whole page, and returns how each step misses the bar. It measures what is
// on the screen, and asks the viewer only for the keys that Python says each step is about.
({ least, thumb, most = 3 }) => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const one = (selector) => document.querySelector(selector);
  const box = (element) => element.getBoundingClientRect();
  const holds = (a, b) => b.left >= a.left - 1 && b.right <= a.right + 1 && b.top >= a.top - 1 && b.bottom <= a.bottom + 1;
  const meets = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const isShown = (element) => element.checkVisibility({ visibilityProperty: true });
  const type = (element) => parseFloat(getComputedStyle(element).fontSize);
  const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  const faults = [];
  const found = { faults, screens: 0, smallest: Infinity, equations: Infinity, followed: 0, steps: [] };
  const fault = (what) => faults.push(`step ${one(".v-slider").value}: ${what}`);

  function picture(step) {
    const stage = box(one(".v-stage"));
    const keyed = (keys, selector) => all(`.v-stage :is(${selector})`).filter((x) => x.dataset.key.split(" ").some((key) => keys.includes(key)));
    const ink = (text) => box(text.closest(".number")?.querySelector("rect") ?? text);
    const isRead = (text) => holds(stage, ink(text)) && !text.matches(".cut");
    const changed = [...step.settles, ...Object.keys(step.partial), ...Object.keys(step.replaces)];
    const about = keyed([...step.highlight, ...changed], ".node, .block, .number");
    const read = about.flatMap((x) => all(x.querySelector(".number") ? ".number text" : "text", x)).filter(isRead);
    if (about.length && !read.length) fault("nothing that it is about is in view");
    if (!about.length && /class="(for|back)ward"/.test(step.html)) fault("it lights nothing");
    const size = Math.min(...read.map((text) => type(text) * text.getScreenCTM().a));
    found.smallest = Math.min(found.smallest, size);
    if (size < least) fault(`text of ${size.toFixed(1)} px`);

    // A step about a few things shows them all, if only as pinned copies.
    const missing = (elements) => {
      const keys = [...new Set(elements.map((x) => x.dataset.key))];
      return keys.length > most ? [] : keys.filter((key) => !elements.some((x) => x.dataset.key === key && holds(stage, box(x))));
    };
    for (const key of [...missing(keyed(step.highlight, ".node")), ...missing(keyed(changed, ".number"))]) fault(`${key} is out of view`);
    const edges = all(".v-stage .edge.lit > path:first-of-type");
    for (const path of edges.length > 2 ? [] : edges) {
      for (const length of [0, path.getTotalLength()]) {
        const { x, y } = path.getPointAtLength(length).matrixTransform(path.getScreenCTM());
        const away = (node) => (({ left, right, top, bottom }) => Math.hypot(Math.max(0, left - x, x - right), Math.max(0, top - y, y - bottom)))(box(node));
        const [[, end]] = all(".v-stage > svg > :is(.node, .block)").map((node) => [away(node), node]).sort((a, b) => a[0] - b[0]);
        if (end.matches(".node") && missing(keyed([end.dataset.key.split(" ")[0]], ".node")).length) fault("an end of its edge is out of view");
      }
    }
    for (const text of all(".v-stage text:not(.cut)")) {
      if (/\d/.test(text.textContent) && meets(stage, ink(text)) && !holds(stage, ink(text))) fault(`${text.textContent} is cut`);
    }
    if (all(".v-stage :is(.node, .block)").every((x) => holds(stage, box(x)))) return;
    found.followed += 1;
    if (!isShown(one(".v-map"))) fault("no map");
  }

  function words() {
    const panel = one(".v-step");
    if (panel.scrollHeight > panel.clientHeight + 1) fault("the step scrolls");
    for (const x of [document.documentElement, panel, ...all(".equation")]) {
      if (x.scrollWidth > x.clientWidth + 1) fault(`${x.className || "the page"} scrolls sideways`);
    }
    for (const x of all(".side, .note, h2", panel).filter(isShown)) {
      if (!holds(box(panel), box(x))) fault(`${x.textContent.slice(0, 20)} is clipped`);
    }
    const size = Math.min(...all(".side, .cells", panel).filter(isShown).map(type));
    found.equations = Math.min(found.equations, size);
    if (size < least - 0.01) fault(`an equation of ${size.toFixed(1)} px`);
  }

  for (const control of all("button, input").filter(isShown)) {
    const { width, height } = box(control);
    if (!holds(screen, box(control))) fault(`${control.className} is off the screen`);
    if (thumb && Math.min(width, height) < 44) fault(`${control.className} is too small for a thumb`);
  }
  const unseen = new Set();
  for (let last = -1; ; one(".v-next").click()) {
    const index = one(".v-slider").value - 1;
    if (index !== last) {
      if (unseen.size) fault("a part of the step before was never shown");
      unseen.clear();
      for (const piece of all(".v-step :is(.side, .note)")) unseen.add(piece);
      found.steps.push(index);
      picture(viewer.data.steps[(last = index)]);
    }
    words();
    for (const piece of [...unseen].filter(isShown)) unseen.delete(piece);
    found.screens += 1;
    if (one(".v-next").disabled) break;
  }
  if (unseen.size) fault("a part of it was never shown");
  return found;
}
