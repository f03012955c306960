// Maps. The projection is that of plot/globe.cpp.

const EARTH_RADIUS = 6371008.8;
const DEGREE = Math.PI / 180;

/**
 * Metres east and north of the centre. Null for the far side of the globe, where lines would leap across the map.
 * @param {number[]} centre longitude and latitude
 * @param {number} longitude
 * @param {number} latitude
 * @returns {Points}
 */
function project(centre, longitude, latitude) {
  const [sine, cosine] = [Math.sin(centre[1] * DEGREE), Math.cos(centre[1] * DEGREE)];
  const [up, level] = [Math.sin(latitude * DEGREE), Math.cos(latitude * DEGREE)];
  const turn = (longitude - centre[0]) * DEGREE;
  const way = [level * Math.sin(turn), cosine * up - sine * level * Math.cos(turn)];
  const aside = Math.hypot(...way);
  const arc = Math.atan2(aside, sine * up + cosine * level * Math.cos(turn));
  return way.map((part) => (arc > 2.9 ? null : (EARTH_RADIUS * arc * part) / (aside || 1)));
}

/**
 * The longitude, which is within half a turn of the centre's, and the latitude.
 * @param {number[]} centre
 * @param {number} east
 * @param {number} north
 */
function unproject(centre, east, north) {
  const distance = Math.max(Math.hypot(east, north), 1e-9);
  const [aside, ahead] = [Math.sin(distance / EARTH_RADIUS) / distance, Math.cos(distance / EARTH_RADIUS)];
  const [sine, cosine] = [Math.sin(centre[1] * DEGREE), Math.cos(centre[1] * DEGREE)];
  const outward = ahead * cosine - aside * north * sine;
  const latitude = Math.atan2(ahead * sine + aside * north * cosine, Math.hypot(aside * east, outward)) / DEGREE;
  return [centre[0] + Math.atan2(aside * east, outward) / DEGREE, latitude];
}

/** @param {number} degrees */
function withinHalfATurn(degrees) {
  return degrees - 360 * Math.round(degrees / 360);
}

/**
 * @param {number[]} centre
 * @param {number} east
 * @param {number} north
 */
function placeText(centre, east, north) {
  const [longitude, latitude] = unproject(centre, east, north);
  return `latitude ${latitude.toFixed(5)}°, longitude ${withinHalfATurn(longitude).toFixed(5)}°`;
}

/**
 * The longitudes and the latitudes that a view covers.
 * @param {number[]} centre
 * @param {Viewport} view
 * @returns {Span[]}
 */
function anglesShown(centre, view) {
  const fractions = [...Array(21).keys()].map((k) => k / 20);
  const positions = fractions.flatMap((across) => fractions.map((up) =>
    unproject(centre, view.x.min + across * widthOf(view.x), view.y.min + up * widthOf(view.y))));
  return [0, 1].map((k) => {
    const angles = positions.map((position) => position[k]);
    return {min: Math.min(...angles), max: Math.max(...angles)};
  });
}

/**
 * Meridians and parallels for a zoomed map, each named where it first has room.
 * @param {Pen} pen
 * @param {number[]} centre
 * @param {Viewport} view
 */
function drawGraticule(pen, centre, view) {
  const spans = anglesShown(centre, view);
  spans.forEach((span, k) => {
    const step = Math.min(roundStep(widthOf(span) / ((k === 0 ? view.width : view.height) / 90)), 30);
    const along = spans[1 - k];
    for (let line = Math.ceil(span.min / step); line * step < span.max; ++line) {
      const points = [...Array(201).keys()].flatMap((i) => {
        const other = along.min + (i / 200) * widthOf(along);
        return k === 0 ? project(centre, line * step, other) : project(centre, other, line * step);
      });
      drawItem(pen, view, {...PLAIN_LINE, colour: "#a0a0a0", width: 0.6, opacity: 0.7, points});
      const angle = withinHalfATurn(line * step);
      const digits = numberLabel(Math.abs(angle), step, 1);
      const label = digits + "°" + (digits === "0" ? "" : ["WE", "SN"][k][angle > 0 ? 1 : 0]);
      let isNamed = false;
      forEachPoint(points, (x, y) => {
        const [left, base] = [view.xAt(x) + 3, view.yAt(y) - 3];
        if (isNamed || left < view.left + 3 || left > view.right - 50 || base < view.top + 12) return;
        isNamed = base < view.bottom - (k === 0 ? 3 : 18);
        if (isNamed) pen.write(label, left, base, "left", "quiet");
      });
    }
  });
}
