// One chart on the page, with its zoom and its cursor.

class Panel {
  /**
   * @param {Chart} chart
   * @param {HTMLElement} parent
   * @param {Clock|null} clock
   */
  constructor(chart, parent, clock) {
    this.chart = chart;
    this.clock = clock;
    this.player = chart.motion && new Player(chart, chart.motion);
    /** @type {Set<Item>} the entries of the legend that are switched off */
    this.hidden = new Set();
    /** @type {Series[]|null} */
    this.stillSeries = null;
    /** The clock has moved while it was out of sight. */
    this.isStale = false;
    /** @type {Region|null} */
    this.zoomed = null;
    /** @type {Reading|null} */
    this.reading = null;
    /** @type {{x: number, y: number}[]} the corners of a box that is being dragged */
    this.box = [];
    this.cursor = {series: 0, index: -1};
    this.view = new Viewport(chart, {left: 0, top: 0, width: 1, height: 1});

    const figure = addElement(parent, "figure");
    if (chart.title) addElement(figure, "figcaption", {}, chart.title);
    const legend = addElement(figure, "ul", {class: "legend"});
    this.swatches = chart.items.filter((item) => item.inLegend).map((item) => {
      const entry = addElement(addElement(legend, "li"), "button", {"aria-pressed": "true"});
      const canvas = addElement(entry, "canvas", {"aria-hidden": "true"});
      entry.append(item.name);
      entry.addEventListener("click", () => {
        if (!this.hidden.delete(item)) this.hidden.add(item);
        entry.setAttribute("aria-pressed", String(!this.hidden.has(item)));
        this.stillSeries = null;
        this.tell(null);
      });
      return {canvas, item};
    });
    const subject = chart.mapCentre ? "a map" : `${chart.y.label || "values"} against ${chart.x.label}`;
    this.canvas = addElement(figure, "canvas", {
      class: "chart",
      tabindex: "0",
      role: "application",
      "aria-label": (chart.title ? `${chart.title}: ` : "Plot: ") + subject,
      "aria-describedby": "help",
    });
    this.addButtons(addElement(figure, "div", {class: "controls"}));
    this.output = addElement(figure, "output", {class: "reading"});
    const notes = [chart.note, chart.items.some((item) => item.thinned) && "thinned: only some rows are kept",
      this.player && this.player.keepsToInstants && `bodies are shown at ${this.player.motion.times.length} instants`];
    if (notes.some(Boolean)) addElement(figure, "p", {class: "note"}, notes.filter(Boolean).join("; "));
  }

  /** @param {HTMLElement} row */
  addButtons(row) {
    const name = (this.chart.title || this.chart.y.name).replace(/[^\p{L}\p{N}]+/gu, "_") || "plot";
    /** @type {[string, string, () => void][]} */
    const buttons = [
      ["+", "Zoom in", () => this.zoomBy(0.5)],
      ["−", "Zoom out", () => this.zoomBy(2)],
      ["All", "Show all", () => this.show(null)],
      ["SVG", "Save as SVG", () => download(name + ".svg", "image/svg+xml", svgOf(this))],
      ["CSV", "Save the data as CSV", () => download(name + ".csv", "text/csv", csvOf(this))],
    ];
    for (const [text, label, action] of buttons) {
      addElement(row, "button", {"aria-label": label}, text).addEventListener("click", action);
    }
  }

  /**
   * An entry of the legend stands for what has its name, and for what has only its colour, such as whiskers.
   * @param {{name: string, colour: string}} thing an item or a body
   */
  isShown({name, colour}) {
    return ![...this.hidden].some((entry) => entry.name === name ||
      (entry.colour === colour && entry.kind !== "rules" && (name === "" || entry.points.length === 0)));
  }

  get items() {
    return this.chart.items.filter((item) => item.backdrop || this.isShown(item));
  }

  get heat() {
    return this.chart.heat && heatAt(this.chart.heat, this.clock ? this.clock.time : 0);
  }

  get series() {
    const still = this.stillSeries || (this.stillSeries = seriesOf(this.chart, this.items, this.heat));
    return this.player ? [...still, this.player.series((body) => this.isShown(body))] : still;
  }

  get width() {
    return this.canvas.clientWidth;
  }

  get height() {
    return frameHeight(this.chart, this.width) + (this.chart.mapCentre ? 34 : 50);
  }

  /**
   * All of the chart, or with some series hidden, all of the others.
   * @returns {Region}
   */
  get whole() {
    const {chart} = this;
    const y = {min: Infinity, max: -Infinity};
    for (const item of this.hidden.size > 0 && !chart.equal ? this.items.filter(hasValues) : []) {
      forEachPoint(item.points, (_, at) => {
        if (at > -Infinity) Object.assign(y, {min: Math.min(y.min, at), max: Math.max(y.max, at)});
      });
    }
    const margin = 0.045 * widthOf(y);
    return margin > 0 ? {x: chart.x, y: {min: y.min - margin, max: y.max + margin}} : chart;
  }

  /** Moves the bodies to the clock's time. A zoomed view of one body goes with it. */
  follow() {
    const {player, clock, view} = this;
    if (this.chart.heat && this.chart.heat.times.length > 0) this.stillSeries = null;
    this.reading = null;
    this.isStale = true;
    if (!player || !clock) return;
    const before = player.positions;
    player.seek(clock.time);
    if (!this.zoomed || before.length !== 2 || player.positions.includes(null)) return;
    const [x, y] = [view.x, view.y].map((span, k) => {
      const was = Number(before[k]);
      const isSeen = before[k] !== null && was >= span.min && was <= span.max;
      const shift = Number(player.positions[k]) - (isSeen ? was : (span.min + span.max) / 2);
      return {min: span.min + shift, max: span.max + shift};
    });
    this.zoomed = {x, y};
    Object.assign(view, this.zoomed);
  }

  get isInSight() {
    const {top, bottom} = this.canvas.getBoundingClientRect();
    return bottom > -100 && top < window.innerHeight;
  }

  /** The lines and areas at the clock's time, once it has been used. */
  get clockReadings() {
    const {chart, clock} = this;
    const follows = (/** @type {Item} */ item) => hasValues(item) && (item.kind === "line" || item.cells.length > 0);
    const items = clock && clock.isUsed && !this.player ? this.items.filter(follows) : [];
    const read = isTimed(chart) ? readingAtTime : readingAlongRun;
    return items.flatMap((item) => (clock && read(chart, item, clock.time)) || []);
  }

  /** @param {Reading[]} readings */
  clockText(readings) {
    const {player, clock, heat} = this;
    if (!clock || !clock.isUsed) return "";
    const texts = readings.map(({text}) => text);
    if (player && player.motion.bodies.length <= 4) {
      forEachPoint(player.positions, (x, y, k) => texts.push(player.bodyText(k, x, y)));
    }
    const frameTime = player ? player.time : heat && heat.times[0];
    if (typeof frameTime !== "number" && texts.length === 0) return "";
    const listed = texts.length > 8 ? [...texts.slice(0, 8), `${texts.length - 8} more`] : texts;
    return [timeText(typeof frameTime === "number" ? frameTime : clock.time), ...listed].join("; ");
  }

  draw() {
    this.isStale = false;
    this.canvas.style.height = `${this.height}px`;
    const readings = this.paint(Pen.on(this.canvas, this.width, this.height), true);
    this.output.setAttribute("aria-live", this.reading ? "polite" : "off");
    this.output.textContent = this.reading ? this.reading.text : this.clockText(readings);
    for (const {canvas, item} of this.swatches) drawSwatch(Pen.on(canvas, 22, 14), item);
  }

  /**
   * Returns the readings at the clock's time.
   * @param {Pen} pen
   * @param {boolean} withCursor
   */
  paint(pen, withCursor) {
    const {chart, player} = this;
    const view = layOut(pen, chart, this.zoomed || (player && player.closeUp()) || this.whole, pen.width);
    this.view = view;
    if (chart.mapCentre) drawScaleBar(pen, view);
    if (!chart.mapCentre) drawAxes(pen, chart, view);
    if (chart.colour) drawColourBar(pen, chart.colour, view);
    pen.context.save();
    pen.use("text").rect(view.left, view.top, view.width, view.height);
    pen.context.clip();
    this.drawData(pen);
    const readings = withCursor ? this.clockReadings : [];
    if (withCursor) this.drawCursor(pen, readings);
    pen.context.restore();
    pen.use("quiet").strokeRect(view.left, view.top, view.width, view.height);
    return readings;
  }

  /** @param {Pen} pen */
  drawData(pen) {
    const {chart, view, player, heat} = this;
    if (heat && chart.colour) drawHeat(pen, view, heat, chart.colour);
    const zoomedMap = this.zoomed && chart.mapCentre;
    if (zoomedMap) drawGraticule(pen, zoomedMap, view);
    for (const item of this.items.filter(({backdrop}) => !(zoomedMap && backdrop))) {
      const liesAhead = player && player.showsTrails && item.kind === "line" && item.times.length > 0;
      drawItem(pen, view, liesAhead ? {...item, opacity: Math.min(item.opacity, 0.3)} : item);
    }
    if (player) player.draw(pen, view, (body) => this.isShown(body));
  }

  /**
   * @param {Pen} pen
   * @param {Reading[]} readings at the clock's time
   */
  drawCursor(pen, readings) {
    const {chart, clock, view} = this;
    if (clock && clock.isUsed && chart.timeFactor !== 0) {
      pen.use("focus").fillRect(view.xAt(clock.time * chart.timeFactor) - 0.5, view.top, 1, view.height);
    }
    const points = readings.flatMap(({x, y}) => [x, y]);
    drawItem(pen, view, {...PLAIN_LINE, kind: "dots", colour: "text", width: 3.5, points});
    if (this.reading) {
      pen.use("text", 1.5).arc(view.xAt(this.reading.x), view.yAt(this.reading.y), 6, 0, 2 * Math.PI);
      pen.context.stroke();
    }
    const [from, to] = this.draggedBox();
    if (to) pen.use("focus", 1, 0.2).fillRect(from.x, from.y, to.x - from.x, to.y - from.y);
  }

  /** The corners of what a drag would show: for a level one, the whole height. None for a click. */
  draggedBox() {
    const [from, to] = this.box;
    if (!to || Math.abs(to.x - from.x) <= 5) return [];
    if (Math.abs(to.y - from.y) > 12) return [from, to];
    // A plot to scale cannot keep its height.
    if (this.chart.equal) return [from, {x: to.x, y: from.y + 1}];
    return [{x: from.x, y: this.view.top}, {x: to.x, y: this.view.bottom}];
  }

  /** @param {Reading|null} reading */
  tell(reading) {
    this.reading = reading;
    this.draw();
  }

  /**
   * Shows a region, or all of the chart. It refuses one that numbers cannot resolve, or in which the data is a speck.
   * @param {Region|null} region
   */
  show(region) {
    const isSound = (/** @type {Span} */ span, /** @type {Span} */ whole) =>
      widthOf(span) > 1e-13 * Math.max(Math.abs(span.min), widthOf(whole)) && widthOf(span) < 100 * widthOf(whole);
    if (!region || (isSound(region.x, this.chart.x) && isSound(region.y, this.chart.y))) this.zoomed = region;
    this.draw();
  }

  /**
   * @param {number} factor for the width of what is shown
   * @param {{x: number, y: number}|null} about the point that stays put; by default the cursor, or the middle
   */
  zoomBy(factor, about = this.reading) {
    const scaled = (/** @type {Span} */ span, /** @type {number} */ given) => {
      const at = Number.isFinite(given) ? given : (span.min + span.max) / 2;
      return {min: at + factor * (span.min - at), max: at + factor * (span.max - at)};
    };
    this.show({x: scaled(this.view.x, about ? about.x : NaN), y: scaled(this.view.y, about ? about.y : NaN)});
  }

  /**
   * Moves what is shown, by pixels to the right and down.
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    const {view} = this;
    this.showBetween({x: view.left + right, y: view.top + down}, {x: view.right + right, y: view.bottom + down});
  }

  /**
   * @param {{x: number, y: number}} from
   * @param {{x: number, y: number}} to
   */
  showBetween(from, to) {
    const [a, b] = [this.view.under(from), this.view.under(to)];
    this.show({
      x: {min: Math.min(a.x, b.x), max: Math.max(a.x, b.x)},
      y: {min: Math.min(a.y, b.y), max: Math.max(a.y, b.y)},
    });
  }

  /**
   * Moves the keyboard's cursor along a series, by about a hundredth of what is shown, or to another series.
   * @param {number} along
   * @param {number} across
   */
  step(along, across) {
    const {series, cursor, view} = this;
    if (series.length === 0) return;
    cursor.series = (cursor.series + across + series.length) % series.length;
    const {points, read} = series[cursor.series];
    /** @type {[number, number, number][]} */
    const shown = [];
    forEachPoint(points, (x, y, index) => {
      if (x >= view.x.min && x <= view.x.max) shown.push([x, y, index]);
    });
    if (shown.length === 0) return;
    const now = shown.findIndex(([, , index]) => index >= cursor.index);
    const stride = cursor.index < 0 ? 0 : Math.ceil(shown.length / 100);
    const point = shown[Math.max(0, Math.min((now < 0 ? Infinity : now) + along * stride, shown.length - 1))];
    cursor.index = point[2];
    this.tell(read(...point));
  }
}
