// Finds the values to tell of, under the pointer or at the keyboard's cursor.

const EARTH_RADIUS = 6371008.8;

/**
 * Undoes the projection of plot/globe.cpp.
 * @param {number[]} centre longitude and latitude
 * @param {number} east
 * @param {number} north
 */
function placeText(centre, east, north) {
  const degree = Math.PI / 180;
  const distance = Math.max(Math.hypot(east, north), 1e-9);
  const [aside, ahead] = [Math.sin(distance / EARTH_RADIUS) / distance, Math.cos(distance / EARTH_RADIUS)];
  const [sine, cosine] = [Math.sin(centre[1] * degree), Math.cos(centre[1] * degree)];
  const outward = ahead * cosine - aside * north * sine;
  const latitude = Math.atan2(ahead * sine + aside * north * cosine, Math.hypot(aside * east, outward)) / degree;
  const longitude = ((centre[0] + Math.atan2(aside * east, outward) / degree + 540) % 360) - 180;
  return `latitude ${latitude.toFixed(5)}°, longitude ${longitude.toFixed(5)}°`;
}

/**
 * @param {Chart} chart
 * @param {string} name of the series
 * @param {number} x
 * @param {number} y
 * @returns {Reading}
 */
function readingAt(chart, name, x, y) {
  const values = chart.mapCentre
    ? placeText(chart.mapCentre, x, y)
    : `${chart.x.name || "x"} = ${valueText(chart.x, x)}, ` +
      `${chart.y.name.includes(",") || !chart.y.name ? name || "y" : chart.y.name} = ${valueText(chart.y, y)}`;
  const isNamed = !name || values.includes(`, ${name} = `);
  return {x, y, text: isNamed ? values : `${name}: ${values}`};
}

/**
 * @param {Chart} chart
 * @param {Heat} heat
 * @param {number} i
 * @param {number} j
 */
function cellReading(chart, heat, i, j) {
  const middle = (/** @type {number[]} */ edges, /** @type {number} */ k) =>
    Number(((edges[k] + edges[k + 1]) / 2).toPrecision(6));
  const reading = readingAt(chart, "", middle(heat.xEdges, i), middle(heat.yEdges, j));
  const value = heat.values[j * (heat.xEdges.length - 1) + i];
  const scale = /** @type {Scale} */ (chart.colour);
  const text = `${scale.name || "value"} = ${valueText(scale, value === null ? NaN : value)}`;
  return {...reading, text: `${reading.text}, ${text}`};
}

/**
 * What a person can step through: each named item, each row of a heat map, and the bodies where they are now.
 * @param {Chart} chart
 * @param {Points} places of the bodies
 * @returns {{points: Points, read: (x: number, y: number, index: number) => Reading}[]}
 */
function seriesOf(chart, places) {
  const {heat, motion} = chart;
  const named = chart.items.filter((item) => item.name && item.kind !== "text" && item.kind !== "rules");
  /** @type {ReturnType<typeof seriesOf>} */
  const series = named.map((item) => ({points: item.points, read: (x, y) => readingAt(chart, item.name, x, y)}));
  if (motion) {
    const rounded = (/** @type {number} */ value) => Number(value.toPrecision(6));
    series.push({points: places, read: (x, y, k) => readingAt(chart, motion.bodies[k].name, rounded(x), rounded(y))});
  }
  for (let j = 0; heat && j + 1 < heat.yEdges.length; ++j) {
    const y = (heat.yEdges[j] + heat.yEdges[j + 1]) / 2;
    const points = heat.xEdges.slice(1).flatMap((edge, i) => [(heat.xEdges[i] + edge) / 2, y]);
    series.push({points, read: (x, _, i) => cellReading(chart, heat, i, j)});
  }
  return series.filter(({points}) => points.length > 0);
}

/**
 * The point in the frame that is nearest to a place on the canvas.
 * @param {ReturnType<typeof seriesOf>} series
 * @param {Viewport} view
 * @param {{x: number, y: number}} pixel
 * @returns {Reading|null}
 */
function nearestReading(series, view, pixel) {
  let best = {distance: Infinity, read: () => /** @type {Reading|null} */ (null)};
  for (const {points, read} of series) {
    forEachPoint(points, (x, y, index) => {
      if (x < view.x.least || x > view.x.most) return;
      const distance = (view.xAt(x) - pixel.x) ** 2 + (view.yAt(y) - pixel.y) ** 2;
      if (distance < best.distance) best = {distance, read: () => read(x, y, index)};
    });
  }
  return best.read();
}
