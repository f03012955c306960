// One chart on the page, with its zoom and its cursor.

class Panel {
  /**
   * @param {Chart} chart
   * @param {HTMLElement} parent
   */
  constructor(chart, parent) {
    this.chart = chart;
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
      const entry = addElement(legend, "li");
      const canvas = addElement(entry, "canvas", {"aria-hidden": "true"});
      entry.append(item.name);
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
    this.player = chart.motion && new Player(chart.motion, figure, () => this.tell(null));
    const row = addElement(figure, "div", {class: "controls"});
    this.output = addElement(row, "output", {class: "reading"});
    addElement(row, "button", {"aria-label": "Zoom in"}, "+").addEventListener("click", () => this.zoomBy(0.5));
    addElement(row, "button", {"aria-label": "Zoom out"}, "−").addEventListener("click", () => this.zoomBy(2));
    addElement(row, "button", {"aria-label": "Show all"}, "All").addEventListener("click", () => this.show(null));
    if (chart.note) addElement(figure, "p", {class: "note"}, chart.note);
    this.stillSeries = chart.motion ? null : seriesOf(chart, []);
  }

  get series() {
    return this.stillSeries || seriesOf(this.chart, this.player ? this.player.places : []);
  }

  draw() {
    const {chart, canvas, player} = this;
    const width = canvas.clientWidth;
    const height = frameHeight(chart, width) + (chart.mapCentre ? 34 : 50);
    canvas.style.height = `${height}px`;
    const pen = new Pen(canvas, width, height);
    const view = layOut(pen, chart, this.zoomed || (player && player.closeUp()) || chart, width);
    this.view = view;
    if (chart.mapCentre) drawScaleBar(pen, view);
    if (!chart.mapCentre) drawAxes(pen, chart, view);
    if (chart.colour) drawColourBar(pen, chart.colour, view);

    pen.context.save();
    pen.use("text").rect(view.left, view.top, view.width, view.height);
    pen.context.clip();
    this.drawData(pen);
    this.drawCursor(pen);
    pen.context.restore();
    pen.use("quiet").strokeRect(view.left, view.top, view.width, view.height);
    for (const swatch of this.swatches) drawSwatch(swatch.canvas, swatch.item);
  }

  /** @param {Pen} pen */
  drawData(pen) {
    const {chart, view, player} = this;
    if (chart.heat && chart.colour) drawHeat(pen, view, chart.heat, chart.colour);
    for (const item of chart.items) {
      const liesAhead = player && player.showsTrails && item.kind === "line" && item.name;
      drawItem(pen, view, liesAhead ? {...item, opacity: 0.3 * item.opacity} : item);
    }
    if (player) player.draw(pen, view);
  }

  /** @param {Pen} pen */
  drawCursor(pen) {
    if (this.reading) {
      pen.use("text", 1.5).arc(this.view.xAt(this.reading.x), this.view.yAt(this.reading.y), 6, 0, 2 * Math.PI);
      pen.context.stroke();
    }
    const [from, to] = this.box;
    if (to) pen.use("focus", 1, 0.2).fillRect(from.x, from.y, to.x - from.x, to.y - from.y);
  }

  /** @param {Reading|null} reading */
  tell(reading) {
    this.reading = reading;
    this.output.textContent = reading ? reading.text : "";
    this.draw();
  }

  /**
   * Shows a region, or all of the chart. It refuses one that numbers cannot resolve, or in which the data is a speck.
   * @param {Region|null} region
   */
  show(region) {
    const isSound = (/** @type {Span} */ span, /** @type {Span} */ whole) =>
      widthOf(span) > 1e-13 * Math.max(Math.abs(span.least), widthOf(whole)) && widthOf(span) < 100 * widthOf(whole);
    if (!region || (isSound(region.x, this.chart.x) && isSound(region.y, this.chart.y))) this.zoomed = region;
    this.draw();
  }

  /**
   * @param {number} factor for the width of what is shown
   * @param {{x: number, y: number}|null} about the point that stays put; by default the cursor, or the middle
   */
  zoomBy(factor, about = this.reading) {
    const scaled = (/** @type {Span} */ span, /** @type {number} */ given) => {
      const at = Number.isFinite(given) ? given : (span.least + span.most) / 2;
      return {least: at + factor * (span.least - at), most: at + factor * (span.most - at)};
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
      x: {least: Math.min(a.x, b.x), most: Math.max(a.x, b.x)},
      y: {least: Math.min(a.y, b.y), most: Math.max(a.y, b.y)},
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
      if (x >= view.x.least && x <= view.x.most) shown.push([x, y, index]);
    });
    if (shown.length === 0) return;
    const now = shown.findIndex(([, , index]) => index >= cursor.index);
    const stride = cursor.index < 0 ? 0 : Math.ceil(shown.length / 100);
    const point = shown[Math.max(0, Math.min((now < 0 ? Infinity : now) + along * stride, shown.length - 1))];
    cursor.index = point[2];
    this.tell(read(...point));
  }
}
