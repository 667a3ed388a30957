// Dragging, pinching and the wheel. `clicked` gets the target of a click that was no drag.

function listenForGestures(camera, clicked, signal) {
  const { stage, map } = camera;
  const within = (svg, event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  const pointers = new Map();
  let dragged = 0;

  stage.addEventListener("pointerdown", (event) => {
    if (event.button === 0) pointers.set(event.pointerId, event);
    dragged = 0;
  });
  addEventListener("pointermove", (event) => {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const other = [...pointers.values()].find((pointer) => pointer !== before);
    const [across, down] = [event.clientX - before.clientX, event.clientY - before.clientY];
    dragged += Math.hypot(across, down);
    pointers.set(event.pointerId, event);
    if (!other) return dragged > 5 && camera.pan(across, down);
    const apart = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    camera.zoom(apart(event) / apart(before), within(camera.drawing.svg, other));
  }, { signal });
  for (const type of ["pointerup", "pointercancel"]) {
    addEventListener(type, (event) => pointers.delete(event.pointerId), { signal });
  }
  stage.addEventListener("wheel", (event) => {
    const pageScrolls = window.parent !== window || document.documentElement.scrollHeight > innerHeight;
    if (pageScrolls && !event.ctrlKey) return;
    event.preventDefault();
    camera.zoom(Math.exp(-clamp(-100, event.deltaY, 100) / 400), within(camera.drawing.svg, event));
  }, { passive: false });
  stage.addEventListener("click", (event) => dragged <= 5 && clicked(event.target));
  for (const type of ["pointerdown", "pointermove"]) {
    map.addEventListener(type, (event) => event.buttons === 1 && camera.centre(within(map, event)));
  }
}
