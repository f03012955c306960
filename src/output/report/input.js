// Ties the keyboard, the mouse and fingers to the panels, and starts the page.

/** @param {Panel} panel */
function listenToKeys(panel) {
  /** @type {Record<string, number[]>} */
  const arrows = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1]};
  /** @type {Record<string, () => void>} */
  const actions = {
    "+": () => panel.zoomBy(0.5),
    "=": () => panel.zoomBy(0.5),
    "-": () => panel.zoomBy(2),
    "0": () => panel.show(null),
    Escape: () => panel.show(null),
  };
  const {clock} = panel;
  if (clock) actions[" "] = () => clock.toggle();
  panel.canvas.addEventListener("keydown", (event) => {
    const arrow = arrows[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || actions[event.key])) return;
    event.preventDefault();
    if (!arrow) actions[event.key]();
    else if (event.shiftKey) panel.pan((arrow[0] * panel.view.width) / 5, (-arrow[1] * panel.view.height) / 5);
    else panel.step(arrow[0], arrow[1]);
  });
}

/** @param {Panel} panel */
function listenToPointers(panel) {
  const {canvas} = panel;
  /** @type {Map<number, {x: number, y: number}>} where each pressed pointer last was */
  const pressed = new Map();
  const placeOf = (/** @type {MouseEvent} */ event) => ({x: event.offsetX, y: event.offsetY});
  const point = (/** @type {MouseEvent} */ event) =>
    panel.tell(nearestReading(panel.series, panel.view, placeOf(event)));

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, placeOf(event));
    panel.box = event.pointerType === "touch" || event.shiftKey ? [] : [placeOf(event)];
    point(event);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [before, now] = [pressed.get(event.pointerId), placeOf(event)];
    if (before) pressed.set(event.pointerId, now);
    const other = [...pressed.values()].find((position) => position !== now);
    if (before && other) {
      const apart = (/** @type {typeof now} */ position) => Math.hypot(position.x - other.x, position.y - other.y) + 1;
      panel.zoomBy(apart(before) / apart(now), panel.view.under(other));
    } else if (before && panel.box.length > 0) {
      panel.box[1] = now;
      panel.draw();
    } else if (before && panel.zoomed) {
      panel.pan(before.x - now.x, before.y - now.y);
    } else {
      point(event);
    }
  });
  const release = (/** @type {PointerEvent} */ event) => {
    const [from, to] = panel.draggedBox();
    pressed.delete(event.pointerId);
    panel.box = [];
    if (to) panel.showBetween(from, to);
    else panel.draw();
  };
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || panel.tell(null));
  canvas.addEventListener("dblclick", () => panel.show(null));
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    panel.zoomBy(Math.exp(Math.max(-0.3, Math.min(event.deltaY / 100, 0.3))), panel.view.under(placeOf(event)));
  }, {passive: false});
}

function start() {
  const parent = document.getElementById("charts");
  if (!parent) return;
  // While it plays, only what is in sight is drawn.
  const catchUp = () => panels.forEach((panel) => {
    if (panel.isStale && (panel.isInSight || !(clock && clock.isPlaying))) panel.draw();
  });
  const onChange = () => {
    panels.forEach((panel) => panel.follow());
    catchUp();
  };
  /** @type {Clock|null} */
  const clock = data.clock && data.charts.some(isTimed) ? new Clock(data.clock, parent, onChange) : null;
  const grid = addElement(parent, "div", {class: "grid"});
  /** @type {Panel[]} */
  const panels = data.charts.map((chart) => new Panel(chart, grid, clock));
  const drawAll = () => panels.forEach((panel) => panel.draw());
  for (const panel of panels) {
    listenToKeys(panel);
    listenToPointers(panel);
  }
  window.addEventListener("resize", drawAll);
  matchMedia("screen and (prefers-color-scheme: dark)").addEventListener("change", drawAll);
  drawAll();
  // The first drawing sets the heights, which may bring a scroll bar and so change the widths.
  drawAll();
}

start();
