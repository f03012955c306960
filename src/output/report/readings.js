// Finds the values to tell of: under the pointer, at the keyboard's cursor, or at the time of the clock.

/**
 * Places that a person can step through. `box` gives the left, bottom, right and top of what one stands for.
 * @typedef {{points: Points, read: (x: number, y: number, index: number) => Reading,
 *   box?: (index: number) => number[], isUpright?: boolean}} Series an upright box is read from anywhere above it
 */

/**
 * What a series' values are called.
 * @param {Chart} chart
 * @param {string} name of the series
 */
function yName(chart, name) {
  return chart.y.name.includes(",") || !chart.y.name ? name || "y" : chart.y.name;
}

/**
 * @param {Chart} chart
 * @param {string} name of the series
 * @param {number} x
 * @param {number} y
 * @param {string} sign "=", or "≈" between the points that were kept
 */
function pointText(chart, name, x, y, sign = "=") {
  const values = chart.mapCentre
    ? (sign === "=" ? "" : "about ") + placeText(chart.mapCentre, x, y)
    : `${chart.x.name || "x"} ${sign} ${valueText(chart.x, x)}, ${yName(chart, name)} ${sign} ${valueText(chart.y, y)}`;
  return !name || values.includes(`, ${name} ${sign} `) ? values : `${name}: ${values}`;
}

/**
 * A point of a path was there at some time, and one of a study is some member's.
 * @param {Chart} chart
 * @param {Item} item
 * @returns {Series}
 */
function pointSeries(chart, item) {
  const isCorner = (/** @type {number} */ i) => item.reading === "steps" && i % 2 === 0 &&
    item.points[i] === item.points[i + 2];
  return {
    points: item.points.map((value, i) => (isCorner(i) ? null : value)),
    read(x, y, index) {
      const [time, member] = [item.times[index], item.members[index]];
      const whose = typeof member === "number" ? `member ${member}, ` : "";
      const when = typeof time === "number" && data.clock ? `, at ${timeText(time)}` : "";
      return {x, y, text: whose + pointText(chart, item.name, x, y) + when};
    },
  };
}

/**
 * @param {Scale} scale
 * @param {number} from
 * @param {number} to
 */
function rangeText(scale, from, to) {
  return `${valueText({...scale, unit: ""}, from)} to ${valueText(scale, to)}`;
}

/**
 * The parts of a band, a stack, a histogram or a bar chart. plot/chart.hpp says what their numbers are.
 * @param {Chart} chart
 * @param {Item} item
 * @returns {Series}
 */
function cellSeries(chart, item) {
  const cell = (/** @type {number} */ k) => item.cells.slice(4 * k, 4 * k + 4);
  const box = (/** @type {number} */ k) => {
    const [x, y, right, value] = cell(k);
    return item.reading === "layer" ? [x, y - value, x, y] : [x, y, right, value];
  };
  const xName = chart.x.name || "x";
  /** @type {Record<string, (corners: number[]) => string>} */
  const texts = {
    range: ([x, low, , high]) => `${item.name}: ${xName} = ${valueText(chart.x, x)}, ` +
      `${chart.y.name || "y"} = ${rangeText(chart.y, low, high)}`,
    layer: ([x, , , value]) => `${xName} = ${valueText(chart.x, x)}, ${item.name} = ${valueText(chart.y, value)}`,
    bin: ([from, , to, count]) => `${xName} = ${rangeText(chart.x, from, to)}, ` +
      `${item.name} ${item.thinned ? "≈" : "="} ${valueText(chart.y, count)}`,
    bar: ([, low, length, high]) =>
      `${valueText(chart.y, (low + high) / 2)}: ${item.name} = ${valueText(chart.x, length)}`,
  };
  const points = [...Array(item.cells.length / 4).keys()].map(box).flatMap(([left, bottom, right, top]) =>
    [(left + right) / 2, (bottom + top) / 2]);
  return {points, box, isUpright: item.reading === "bin",
    read: (x, y, k) => ({x, y, text: texts[item.reading](cell(k))})};
}

/**
 * One row of a heat map.
 * @param {Chart} chart
 * @param {Heat} heat
 * @param {number} j
 * @returns {Series}
 */
function heatSeries(chart, heat, j) {
  const {xEdges, yEdges} = heat;
  const rounded = (/** @type {number} */ value) => Number(value.toPrecision(6));
  /** @type {(scale: Scale, edges: number[], centres: number[], k: number) => string} */
  const where = (scale, edges, centres, k) => centres.length > 0
    ? valueText(scale, rounded(centres[k]))
    : rangeText(scale, rounded(edges[k]), rounded(edges[k + 1]));
  /** @type {Record<string, string>} */
  const remarks = {"<": " (the lowest row there)", ">": " (the highest row there)", "~": " (between rows)"};
  const scale = /** @type {Scale} */ (chart.colour);
  return {
    points: xEdges.slice(1).flatMap((edge, i) => [(xEdges[i] + edge) / 2, (yEdges[j] + yEdges[j + 1]) / 2]),
    box: (i) => [xEdges[i], yEdges[j], xEdges[i + 1], yEdges[j + 1]],
    read(x, y, i) {
      const k = j * (xEdges.length - 1) + i;
      const value = heat.values[k];
      const remark = (value !== null && remarks[heat.kinds[k]]) || "";
      const text = `${chart.x.name || "x"} = ${where(chart.x, xEdges, heat.xCentres, i)}, ` +
        `${chart.y.name || "y"} = ${where(chart.y, yEdges, heat.yCentres, j)}, ` +
        `${scale.name || "value"} = ${valueText(scale, value === null ? NaN : value)}`;
      return {x, y, text: text + remark + (heat.times.length > 0 ? `, at ${timeText(heat.times[0])}` : "")};
    },
  };
}

/**
 * A heat map as it is at a time. One that plays is left with that one of its frames.
 * @param {Heat} heat
 * @param {number} time
 * @returns {Heat}
 */
function heatAt(heat, time) {
  const k = nearestTime(heat.times, time);
  return k < 0 ? heat : {...heat, values: heat.frames[k], times: [heat.times[k]]};
}

/** @param {Item} item */
function hasValues(item) {
  return item.name !== "" && item.kind !== "text" && item.kind !== "rules";
}

/**
 * Each named item, and each row of a heat map.
 * @param {Chart} chart
 * @param {Item[]} items
 * @param {Heat|null} heat
 */
function seriesOf(chart, items, heat) {
  const series = items.filter(hasValues).map((item) => (item.cells.length > 0 ? cellSeries : pointSeries)(chart, item));
  for (let j = 0; heat && j + 1 < heat.yEdges.length; ++j) series.push(heatSeries(chart, heat, j));
  return series.filter(({points}) => points.length > 0);
}

/**
 * What is in the frame and nearest to a place on the canvas.
 * @param {Series[]} series
 * @param {Viewport} view
 * @param {{x: number, y: number}} pixel
 * @returns {Reading|null}
 */
function nearestReading(series, view, pixel) {
  let best = {distance: Infinity, read: () => /** @type {Reading|null} */ (null)};
  const beyond = (/** @type {number} */ a, /** @type {number} */ b) => Math.max(0, Math.min(a, b), -Math.max(a, b));
  for (const {points, read, box, isUpright} of series) {
    forEachPoint(points, (x, y, index) => {
      const [left, bottom, right, top] = box ? box(index) : [x, y, x, y];
      if (Math.max(left, right) < view.x.min || Math.min(left, right) > view.x.max) return;
      const across = beyond(view.xAt(left) - pixel.x, view.xAt(right) - pixel.x);
      const up = beyond(view.yAt(bottom) - pixel.y, view.yAt(top) - pixel.y);
      const distance = across ** 2 + (isUpright ? 1e-6 : 1) * up ** 2;
      if (distance <= best.distance) best = {distance, read: () => read(x, y, index)};
    });
  }
  return best.read();
}

/**
 * The time of each of an item's points or cells, in SI. None if it does not follow time.
 * @param {Chart} chart
 * @param {Item} item
 */
function timesOf(chart, item) {
  if (item.times.length > 0 || chart.timeFactor === 0) return item.times;
  const xs = item.cells.length > 0 ? item.cells.filter((_, i) => i % 4 === 0) : item.points.filter((_, i) => i % 2 < 1);
  return xs.map((x) => (x === null ? null : x / chart.timeFactor));
}

/**
 * A line, a band or a layer at a time. Between two points of one that was thinned nothing is known, so there it gives
 * the nearer point, with its own time.
 * @param {Chart} chart
 * @param {Item} item
 * @param {number} time
 * @returns {Reading|null}
 */
function readingAtTime(chart, item, time) {
  const times = timesOf(chart, item);
  const width = item.cells.length > 0 ? 4 : 2;
  const all = width === 4 ? item.cells : item.points;
  const numbers = (/** @type {number} */ k) => all.slice(width * k, width * (k + 1));
  const nearest = nearestTime(times, time);
  if (nearest < 0) return null;
  const isThere = Math.abs(Number(times[nearest]) - time) <= 1e-6 * Math.abs(time);
  const next = times.findIndex((to, k) => k > 0 && to !== null && times[k - 1] !== null &&
    (Number(times[k - 1]) - time) * (to - time) < 0);
  const isKept = isThere || item.thinned;
  const [from, to] = isKept ? [numbers(nearest), numbers(nearest)] : [numbers(next - 1), numbers(next)];
  if ((!isKept && next < 0) || from.includes(null) || to.includes(null)) return null;
  const part = isKept ? 0 : (time - Number(times[next - 1])) / (Number(times[next]) - Number(times[next - 1]));
  const values = from.map((value, i) => Number(value) + part * (Number(to[i]) - Number(value)));
  const isExact = isKept || item.reading === "steps";
  const text = valuesText(chart, item, values.map((value) => Number(value.toPrecision(isExact ? 12 : 4))), isExact);
  const when = isKept && !isThere ? ` (at ${timeText(Number(times[nearest]))})` : "";
  return {x: values[0], y: values[1], text: text + when};
}

/**
 * @param {Chart} chart
 * @param {Item} item
 * @param {number[]} values of a point or a cell
 * @param {boolean} isExact
 */
function valuesText(chart, item, [x, y, , last], isExact) {
  const sign = isExact ? "=" : "≈";
  if (item.reading === "range") return `${item.name} ${sign} ${rangeText(chart.y, y, last)}`;
  if (item.reading === "layer") return `${item.name} ${sign} ${valueText(chart.y, last)}`;
  if (chart.timeFactor === 0) return pointText(chart, item.name, x, y, sign);
  return `${item.name}${item.name.includes("=") ? ": " + yName(chart, "") : ""} ${sign} ${valueText(chart.y, y)}`;
}

/** @param {Chart} chart */
function isTimed({motion, timeFactor, heat, items}) {
  return motion !== null || timeFactor !== 0 || (heat !== null && heat.times.length > 0) ||
    items.some((item) => item.times.length > 0);
}

/**
 * A curve that is fixed, such as a track's profile, where the run has come to along x. Another chart tells that.
 * @param {Chart} chart
 * @param {Item} item
 * @param {number} time
 * @returns {Reading|null}
 */
function readingAlongRun(chart, item, time) {
  for (const other of data.charts.filter(({x}) => x.label === chart.x.label && x.name !== "")) {
    const paths = other.items.filter((each) => each.kind === "line" && each.times.length > 0);
    const {motion} = other;
    const body = motion && motion.bodies.length === 1 &&
      {...item, times: motion.times, points: motion.positions.flat()};
    const path = body || (other.motion ? null : paths[0]);
    const now = path && readingAtTime(other, path, time);
    const there = now && item.kind === "line" && readingAtTime({...chart, timeFactor: 1}, item, now.x);
    if (there) return {...there, text: pointText(chart, "", +there.x.toPrecision(4), +there.y.toPrecision(4), "≈")};
  }
  return null;
}
