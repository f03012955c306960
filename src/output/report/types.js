// The report's scripts are joined in the order that cmake/embed.cmake gives, and share one scope.
// These types are what chart_json.cpp writes; plot/chart.hpp says what each part means.

/**
 * @typedef {{min: number, max: number}} Span
 * @typedef {Span & {name: string, unit: string, label: string, log: boolean, whole: boolean,
 *   categories: string[]}} Scale
 * @typedef {(number|null)[]} Points x and y in turn; null parts one line from the next
 * @typedef {{kind: string, colour: string, name: string, inLegend: boolean, dashed: boolean, width: number,
 *   opacity: number, points: Points}} Drawing
 * @typedef {Drawing & {backdrop: boolean, reading: string, cells: number[], times: (number|null)[],
 *   members: (number|null)[], thinned: boolean}} Item cells have four numbers each
 * @typedef {{xEdges: number[], yEdges: number[], values: (number|null)[]}} Cells
 * @typedef {Cells & {xCentres: number[], yCentres: number[], kinds: string, times: number[],
 *   frames: (number|null)[][]}} Heat
 * @typedef {{name: string, colour: string, radius: number}} Mover
 * @typedef {{orders: number[][], bodies: Mover[], times: number[], angles: number[], positions: Points[],
 *   outline: Points, links: number[], period: number[], closeUp: number}} Motion
 * @typedef {{title: string, note: string, x: Scale, y: Scale, colour: Scale|null, equal: boolean,
 *   mapCentre: number[]|null, heat: Heat|null, items: Item[], motion: Motion|null, timeFactor: number}} Chart
 * @typedef {{name: string, unit: string, factor: number, first: number, last: number}} TimeScale
 * @typedef {{at: number, label: string}} Tick
 * @typedef {{x: Span, y: Span}} Region
 * @typedef {{x: number, y: number, text: string}} Reading a position in a chart, and the values there
 */

/** @type {{ramp: string[], clock: TimeScale|null, charts: Chart[]}} */
const data = JSON.parse(/** @type {HTMLElement} */ (document.getElementById("data")).textContent || "");

/** @param {Span} span */
function widthOf(span) {
  return span.max - span.min;
}

/**
 * Adds an element. Its text is never read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {HTMLElement} parent
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 */
function addElement(parent, tag, attributes = {}, text = "") {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

/**
 * Calls `visit` with each point that has a place.
 * @param {Points} points
 * @param {(x: number, y: number, index: number) => void} visit
 */
function forEachPoint(points, visit) {
  for (let i = 0; i < points.length; i += 2) {
    const [x, y] = [points[i], points[i + 1]];
    if (x !== null && y !== null) visit(x, y, i / 2);
  }
}

/**
 * The position of the time that is nearest to `time`, or -1 if there is none.
 * @param {(number|null)[]} times
 * @param {number} time
 */
function nearestTime(times, time) {
  let best = {index: -1, gap: Infinity};
  times.forEach((each, index) => {
    if (each !== null && Math.abs(each - time) <= best.gap) best = {index, gap: Math.abs(each - time)};
  });
  return best.index;
}
