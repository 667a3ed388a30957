// A page that is all viewer. It holds the pictures and steps as plain HTML, to be read when scripts
// are off, and the rest of the viewer's data as JSON.

const viewer = (() => {
  const data = JSON.parse(document.getElementById("data").textContent);
  const plain = document.getElementById("plain");
  const pictures = [...plain.querySelectorAll(":scope > svg, template")].map((x) => (x.content ? x.innerHTML : x.outerHTML));
  const passes = pictures.length / data.layouts.length;
  for (const layout of data.layouts) layout.pictures = pictures.splice(0, passes);
  plain.querySelectorAll("section").forEach((section, at) => (data.steps[at].html = section.outerHTML));
  data.title = plain.querySelector("h1").textContent;

  const stepInAddress = () => Number(location.hash.match(/^#step=(\d+)$/)?.[1] ?? 1) - 1;
  const viewer = stepgrad.mount(document.body, data, { step: stepInAddress(), keys: window });

  // The address holds the step. Browsers limit how often it may change, so a held key must wait.
  function keepStepInAddress() {
    const write = () => stepInAddress() === viewer.index || history.replaceState(null, "", `#step=${viewer.index + 1}`);
    let timer;
    addEventListener("step", () => {
      clearTimeout(timer);
      timer = setTimeout(write, 300);
    });
    for (const type of ["keyup", "click", "change"]) addEventListener(type, write);
    addEventListener("hashchange", () => viewer.go(stepInAddress()));
  }

  // Keys pressed in a frame never reach the notebook, so those that are its own are passed on.
  function passKeysTo(frame) {
    addEventListener("keydown", (event) => {
      const { key, code, keyCode, shiftKey, ctrlKey, metaKey, altKey } = event;
      const saves = (ctrlKey || metaKey) && key.toLowerCase() === "s";
      const runs = key === "Enter" && (shiftKey || ctrlKey || metaKey || altKey);
      if (event.isComposing || !(saves || runs || key === "Escape")) return;
      const [focused, cell] = [document.activeElement, frame.closest("[tabindex]") ?? frame.ownerDocument.body];
      parent.focus();
      cell.focus({ preventScroll: true });
      const copy = { key, code, keyCode, which: keyCode, shiftKey, ctrlKey, metaKey, altKey, bubbles: true, cancelable: true };
      if (!cell.dispatchEvent(new parent.KeyboardEvent("keydown", copy))) event.preventDefault();
      if (saves) focused.focus({ preventScroll: true });
    });
  }

  if (location.protocol !== "about:") keepStepInAddress();
  if (window.frameElement) passKeysTo(window.frameElement);
  return viewer;
})();
