// Plays the bodies of a chart back.

/** How long a whole run takes to play at the usual speed. */
const PLAYING_SECONDS = 10;

class Player {
  /**
   * @param {Motion} motion
   * @param {HTMLElement} parent
   * @param {() => void} redraw
   */
  constructor(motion, parent, redraw) {
    this.motion = motion;
    this.redraw = redraw;
    /** How far through the run it is, from 0 to 1. */
    this.share = 0;
    this.request = 0;
    /** The instant at or before the time shown. */
    this.instant = 0;
    /** @type {Points} */
    this.places = [];
    this.angle = 0;

    const row = addElement(parent, "div", {class: "controls"});
    this.button = addElement(row, "button", {class: "play"}, "Play");
    this.slider = addElement(row, "input", {type: "range", min: "0", max: "500", "aria-label": "Time"});
    this.clock = addElement(row, "output", {class: "clock", "aria-live": "off"});
    this.speed = addElement(row, "select", {"aria-label": "Speed"});
    for (const speed of [0.1, 0.25, 0.5, 1, 2, 4]) addElement(this.speed, "option", {value: `${speed}`}, `${speed}×`);
    this.speed.value = "1";
    this.button.addEventListener("click", () => this.toggle());
    this.slider.addEventListener("input", () => {
      this.pause();
      this.seek(this.slider.valueAsNumber / Number(this.slider.max));
      redraw();
    });
    this.seek(0);
  }

  toggle() {
    if (this.request) {
      this.pause();
      return;
    }
    if (this.share === 1) this.seek(0);
    this.button.textContent = "Pause";
    let before = performance.now();
    const advance = () => {
      // A hidden page gets no frames, and should go on from where it was.
      const seconds = Math.min((performance.now() - before) / 1000, 0.5);
      before = performance.now();
      this.seek(Math.min(1, this.share + (seconds * Number(this.speed.value)) / PLAYING_SECONDS));
      this.redraw();
      this.request = requestAnimationFrame(advance);
      if (this.share === 1) this.pause();
    };
    this.request = requestAnimationFrame(advance);
  }

  pause() {
    cancelAnimationFrame(this.request);
    this.request = 0;
    this.button.textContent = "Play";
  }

  /** @param {number} share */
  seek(share) {
    const {times, places, angles, period, time: scale} = this.motion;
    const [first, last] = [times[0], times[times.length - 1]];
    const time = first + share * (last - first);
    const next = times.findIndex((each) => Math.abs(each - first) > Math.abs(time - first));
    const [from, to] = next < 0 ? [times.length - 1, times.length - 1] : [next - 1, next];
    const part = from === to ? 0 : (time - times[from]) / (times[to] - times[from]);
    this.places = places[from].map((a, i) => {
      const b = places[to][i];
      const wraps = a !== null && b !== null && period[i % 2] > 0 && Math.abs(b - a) > period[i % 2] / 2;
      return a === null || b === null || wraps ? a : a + part * (b - a);
    });
    this.angle = angles[from] + part * (angles[to] - angles[from]);
    this.instant = from;
    this.share = share;
    const step = Math.max(roundStep(widthOf(scale) / 1000 || 1), scale.name === "n" ? 1 : 0);
    const label = numberLabel(time, step, Math.max(Math.abs(first), Math.abs(last)));
    this.clock.textContent = `${scale.name} = ${label} ${scale.unit}`;
    this.slider.value = String(share * Number(this.slider.max));
    this.slider.setAttribute("aria-valuetext", this.clock.textContent);
  }

  /** True while the paths should be drawn only as far as the bodies have come. */
  get showsTrails() {
    return this.share < 1 && this.motion.bodies.length <= 7 && this.motion.outline.length === 0;
  }

  /**
   * The region round the first body, if the chart has a close-up.
   * @returns {Region|null}
   */
  closeUp() {
    const [x, y] = this.places;
    const half = this.motion.closeUp / 2;
    if (half === 0 || x === null || y === null) return null;
    return {x: {least: x - half, most: x + half}, y: {least: y - half / 4, most: y + half / 4}};
  }

  /**
   * @param {number} k
   * @returns {Points}
   */
  trailOf(k) {
    const {places, period, bodies} = this.motion;
    // The whole trails of several bodies would hide them.
    const first = bodies.length > 1 ? Math.max(0, this.instant - Math.ceil(places.length / 20)) : 0;
    /** @type {Points} */
    const trail = [];
    for (const all of [...places.slice(first, this.instant + 1), this.places]) {
      const place = all.slice(2 * k, 2 * k + 2);
      const leaps = (/** @type {number|null} */ value, /** @type {number} */ i) =>
        period[i] > 0 && Math.abs(Number(value) - Number(trail[trail.length - 2 + i])) > period[i] / 2;
      if (place.some(leaps)) trail.push(null, null);
      trail.push(...place);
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
   */
  draw(pen, view) {
    const {bodies, links, outline} = this.motion;
    const plain = {kind: "line", name: "", inLegend: false, dashed: false, width: 1, opacity: 1};
    const ends = links.flatMap((k, i) => [...this.places.slice(2 * k, 2 * k + 2), ...(i % 2 ? [null, null] : [])]);
    drawItem(pen, view, {...plain, colour: "#a0a0a0", points: ends});
    forEachPoint(this.places, (x, y, k) => {
      const {colour, radius} = bodies[k];
      if (this.showsTrails) drawItem(pen, view, {...plain, colour, width: 1.4, points: this.trailOf(k)});
      if (outline.length > 0) {
        drawItem(pen, view, {...plain, kind: "area", colour, opacity: 0.3, points: this.outlineAt(x, y)});
        return;
      }
      const dot = Math.max(1.5, Math.min(45 / Math.sqrt(bodies.length), 4.5));
      const size = radius > 0 ? Math.max((radius / widthOf(view.x)) * view.width, dot / 1.5) : dot;
      const context = pen.use(colour);
      context.arc(view.xAt(x), view.yAt(y), size, 0, 2 * Math.PI);
      context.fill();
    });
  }
}
