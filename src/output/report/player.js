// Plays the bodies of a chart back.

class Player {
  /**
   * @param {Chart} chart
   * @param {Motion} motion
   */
  constructor(chart, motion) {
    this.chart = chart;
    this.motion = motion;
    const count = motion.bodies.length;
    /** On straight lines between the instants that were kept, colliding bodies would pass through each other. */
    this.keepsToInstants = count > 1 && !chart.mapCentre && (count > 12 || motion.bodies.some((body) => body.radius));
    /** The instant at or before the time shown. */
    this.instant = 0;
    this.time = 0;
    /** @type {Points} */
    this.positions = [];
    this.angle = 0;
    this.seek(data.clock ? data.clock.first : motion.times[0]);
  }

  /** @param {number} wanted a time in SI */
  seek(wanted) {
    const {times, positions, angles, period} = this.motion;
    const time = this.keepsToInstants ? times[nearestTime(times, wanted)] : wanted;
    const direction = Math.sign(times[times.length - 1] - times[0]);
    const next = times.findIndex((each) => direction * (each - time) > 0);
    const [from, to] = next < 0 ? [times.length - 1, times.length - 1] : [Math.max(next - 1, 0), next];
    const part = from === to ? 0 : (time - times[from]) / (times[to] - times[from]);
    this.positions = positions[from].map((a, i) => {
      const b = positions[to][i];
      if (a === null || part === 0) return a;
      if (b === null) return null;
      return period[i % 2] > 0 && Math.abs(b - a) > period[i % 2] / 2 ? a : a + part * (b - a);
    });
    this.angle = angles[from] + part * (angles[to] - angles[from]);
    this.instant = from;
    this.time = time;
  }

  /** True while the paths should be drawn only as far as the bodies have come. */
  get showsTrails() {
    const {times, bodies, outline} = this.motion;
    return this.instant < times.length - 1 && bodies.length <= 12 && outline.length === 0;
  }

  /**
   * @param {number} k
   * @param {number} x
   * @param {number} y
   */
  bodyText(k, x, y) {
    const isKept = this.time === this.motion.times[this.instant];
    const rounded = (/** @type {number} */ value) => (isKept || this.chart.mapCentre ? value : +value.toPrecision(4));
    return pointText(this.chart, this.motion.bodies[k].name, rounded(x), rounded(y), isKept ? "=" : "≈");
  }

  /**
   * The bodies where they are now.
   * @param {(body: Mover) => boolean} isShown
   * @returns {Series}
   */
  series(isShown) {
    const {bodies} = this.motion;
    const points = this.positions.map((value, i) => (isShown(bodies[Math.floor(i / 2)]) ? value : null));
    return {
      points,
      box(k) {
        const [x, y, half] = [Number(points[2 * k]), Number(points[2 * k + 1]), 0.7 * bodies[k].radius];
        return [x - half, y - half, x + half, y + half];
      },
      read: (x, y, k) => ({x, y, text: `${this.bodyText(k, x, y)}, at ${timeText(this.time)}`}),
    };
  }

  /**
   * The region round the first body, if the chart has a close-up.
   * @returns {Region|null}
   */
  closeUp() {
    const [x, y] = this.positions;
    const half = this.motion.closeUp / 2;
    if (half === 0 || x === null || y === null) return null;
    return {x: {min: x - half, max: x + half}, y: {min: y - half / 4, max: y + half / 4}};
  }

  /**
   * @param {number} k
   * @returns {Points}
   */
  trailOf(k) {
    const {positions, period, bodies} = this.motion;
    // The whole trails of several bodies would hide them.
    const first = bodies.length > 1 ? Math.max(0, this.instant - Math.ceil(positions.length / 20)) : 0;
    /** @type {Points} */
    const trail = [];
    for (const all of [...positions.slice(first, this.instant + 1), this.positions]) {
      const position = all.slice(2 * k, 2 * k + 2);
      const leaps = (/** @type {number|null} */ value, /** @type {number} */ i) =>
        period[i] > 0 && Math.abs(Number(value) - Number(trail[trail.length - 2 + i])) > period[i] / 2;
      if (position.some(leaps)) trail.push(null, null);
      trail.push(...position);
    }
    return trail;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {Points}
   */
  outlineAt(x, y) {
    const [cosine, sine] = [Math.cos(this.angle), Math.sin(this.angle)];
    /** @type {Points} */
    const corners = this.motion.outline.map(() => null);
    forEachPoint(this.motion.outline, (along, up, i) => {
      corners.splice(2 * i, 2, x + along * cosine - up * sine, y + along * sine + up * cosine);
    });
    return corners;
  }

  /**
   * @param {Pen} pen
   * @param {Viewport} view
   * @param {(body: Mover) => boolean} isShown
   */
  draw(pen, view, isShown) {
    const {bodies, links, outline, orders} = this.motion;
    const ends = links.flatMap((k, i) => [...this.positions.slice(2 * k, 2 * k + 2), ...(i % 2 ? [null, null] : [])]);
    drawItem(pen, view, {...PLAIN_LINE, colour: "#a0a0a0", points: ends});
    const furthestFirst = orders[this.instant].length > 0 ? orders[this.instant] : [...bodies.keys()];
    const shown = furthestFirst.filter((k) => isShown(bodies[k]));
    for (const k of this.showsTrails ? shown : []) {
      drawItem(pen, view, {...PLAIN_LINE, colour: bodies[k].colour, width: 1.4, points: this.trailOf(k)});
    }
    for (const k of shown) {
      const [x, y] = this.positions.slice(2 * k, 2 * k + 2);
      const {colour, radius} = bodies[k];
      if (x === null || y === null) continue;
      if (outline.length > 0) {
        drawItem(pen, view, {...PLAIN_LINE, kind: "area", colour, opacity: 0.3, points: this.outlineAt(x, y)});
        continue;
      }
      const dot = Math.max(1.5, Math.min(45 / Math.sqrt(bodies.length), 4.5));
      const size = radius > 0 ? Math.max((radius / widthOf(view.x)) * view.width, dot / 1.5) : dot;
      // A rim parts a body from a trail or another body behind it.
      const fillDisc = (/** @type {string} */ colour, /** @type {number} */ pixels) => {
        pen.use(colour).arc(view.xAt(x), view.yAt(y), pixels, 0, 2 * Math.PI);
        pen.context.fill();
      };
      if (size > 3) fillDisc("paper", size + 0.6);
      fillDisc(colour, size);
    }
  }
}
