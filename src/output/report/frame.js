// Lays out a chart's frame, and draws what is round the data.

/**
 * @param {Pen} pen
 * @param {Chart} chart
 * @param {Viewport} view
 */
function ticksAcross(pen, chart, view) {
  for (let room = view.width / 55; ; room /= 1.5) {
    const ticks = ticksOf(chart.x, view.x, room);
    const closest = Math.min(...ticks.slice(1).map((tick, i) => view.xAt(tick.at) - view.xAt(ticks[i].at)));
    if (closest >= pen.widest(ticks) + 10) return ticks;
    if (room > 2.5) continue;
    const rows = chart.x.categories.length > 0 ? 2 : 1;
    return ticks.filter((tick, i) => i % Math.ceil((pen.widest(ticks) + 6) / closest / rows) === 0);
  }
}

/**
 * @param {Chart} chart
 * @param {Viewport} view
 */
function ticksUp(chart, view) {
  return ticksOf(chart.y, view.y, view.height / 36);
}

/**
 * The height of a chart's frame, which stays as it is when the chart is zoomed.
 * @param {Chart} chart
 * @param {number} width of the canvas
 */
function frameHeight(chart, width) {
  const usual = Math.max(200, Math.min(0.55 * width, 400), 18 * Math.min(chart.y.categories.length, 20));
  if (!chart.equal || (chart.motion && chart.motion.closeUp > 0)) return usual;
  const fitting = ((width - 70) * widthOf(chart.y)) / widthOf(chart.x);
  return Math.round(Math.max(0.5 * usual, Math.min(fitting, Math.max(1.3 * usual, 300))));
}

/**
 * @param {Pen} pen
 * @param {Chart} chart
 * @param {Region} region
 * @param {number} width of the canvas
 */
function layOut(pen, chart, region, width) {
  const height = frameHeight(chart, width);
  const right = chart.colour ? pen.widest(ticksOf(chart.colour, chart.colour, 5)) + 50 : 14;
  const viewFrom = (/** @type {number} */ left) => {
    const room = width - left - right;
    // A box keeps its shape, so that the frame is its walls.
    const fitting = chart.equal ? (height * widthOf(chart.x)) / widthOf(chart.y) : room;
    const across = Math.min(room, Math.max(fitting, 0.5 * room));
    const view = new Viewport(region, {left: left + (room - across) / 2, top: 8, width: across, height});
    if (chart.equal) view.equalise();
    return view;
  };
  if (chart.mapCentre) return viewFrom(2);
  const labels = Math.min(Math.max(pen.widest(ticksUp(chart, viewFrom(56))), 26), 0.45 * width);
  return viewFrom(labels + (chart.y.label ? 30 : 10));
}

/**
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {Viewport} view
 */
function writeUpright(pen, text, x, view) {
  pen.context.save();
  pen.context.translate(x, view.top + view.height / 2);
  pen.context.rotate(-Math.PI / 2);
  pen.write(text, 0, 0, "center");
  pen.context.restore();
}

/**
 * @param {Pen} pen
 * @param {Chart} chart
 * @param {Viewport} view
 */
function drawAxes(pen, chart, view) {
  const edge = pen.width;
  const across = ticksAcross(pen, chart, view);
  // Names too long to stand side by side take two rows, the second in place of the axis's label.
  const isStaggered = chart.x.categories.length > 0 && across.length > 1 &&
    pen.widest(across) + 6 > view.xAt(across[1].at) - view.xAt(across[0].at);
  across.forEach(({at, label}, k) => {
    const drop = isStaggered && k % 2 === 1 ? 15 : 0;
    pen.use("grid").fillRect(Math.round(view.xAt(at)), view.top, 1, view.height + 4 + drop);
    pen.write(label, Math.min(view.xAt(at), edge - pen.widest([{at, label}]) / 2), view.bottom + 18 + drop, "center");
  });
  const ticks = ticksUp(chart, view);
  for (const {at, label} of ticks) {
    pen.use("grid").fillRect(view.left - 4, Math.round(view.yAt(at)), view.width + 4, 1);
    pen.write(label, view.left - 7, view.yAt(at) + 4, "right");
  }
  if (!isStaggered) pen.write(chart.x.label, view.left + view.width / 2, view.bottom + 36, "center");
  writeUpright(pen, chart.y.label, Math.max(12, view.left - Math.max(pen.widest(ticks), 26) - 18), view);
}

/**
 * @param {Pen} pen
 * @param {Viewport} view
 */
function drawScaleBar(pen, view) {
  const metres = Number(roundStep(widthOf(view.x) / 10).toPrecision(1));
  const length = (metres / widthOf(view.x)) * view.width;
  pen.use("text").fillRect(view.left, view.bottom + 14, length, 3);
  pen.write(metres < 1000 ? `${metres} m` : `${metres / 1000} km`, view.left + length + 8, view.bottom + 20, "left");
}

/**
 * @param {Pen} pen
 * @param {Scale} scale
 * @param {Viewport} view
 */
function drawColourBar(pen, scale, view) {
  const frame = {left: view.right + 10, top: view.top, width: 12, height: view.height};
  const bar = new Viewport({x: {min: 0, max: 1}, y: scale}, frame);
  const at = (/** @type {number} */ level) => scale.min + (level / data.ramp.length) * widthOf(scale);
  const yEdges = [...data.ramp.keys(), data.ramp.length].map(at);
  drawHeat(pen, bar, {xEdges: [0, 1], yEdges, values: data.ramp.map((colour, level) => at(level + 0.5))}, scale);
  const ticks = ticksOf(scale, scale, 5);
  for (const tick of ticks) pen.write(tick.label, bar.right + 5, bar.yAt(tick.at) + 4, "left");
  writeUpright(pen, scale.label, bar.right + pen.widest(ticks) + 22, bar);
}
