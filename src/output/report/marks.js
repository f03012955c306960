// Draws the data of a chart.

const MOST_RULES = 30;
const PLAIN_LINE = {kind: "line", name: "", inLegend: false, dashed: false, width: 1, opacity: 1};

/** What draws on a canvas, with the colours of the page's light or dark scheme. */
class Pen {
  /**
   * Clears a canvas, and gives it a size.
   * @param {HTMLCanvasElement} canvas
   * @param {number} width
   * @param {number} height
   */
  static on(canvas, width, height) {
    const ratio = window.devicePixelRatio;
    canvas.width = Math.round(width * ratio);
    canvas.height = Math.round(height * ratio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(ratio, ratio);
    return new Pen(context, width);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} width
   */
  constructor(context, width) {
    this.context = context;
    this.width = width;
    this.context.font = "12px system-ui, sans-serif";
    this.context.lineCap = this.context.lineJoin = "round";
    this.style = getComputedStyle(document.documentElement);
    /** @type {Map<string, string>} */
    this.colours = new Map();
  }

  /** @param {string} colour a chart's "#rrggbb", or the name of one of the style sheet's */
  use(colour, width = 1, opacity = 1) {
    let shown = this.colours.get(colour);
    if (shown === undefined) {
      shown = this.style.getPropertyValue("--" + colour.replace("#", "for-")).trim() || colour;
      this.colours.set(colour, shown);
    }
    this.context.strokeStyle = this.context.fillStyle = shown;
    this.context.lineWidth = width;
    this.context.globalAlpha = opacity;
    this.context.setLineDash([]);
    this.context.beginPath();
    return this.context;
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {CanvasTextAlign} align
   */
  write(text, x, y, align, colour = "text") {
    this.use(colour).textAlign = align;
    this.context.fillText(text, x, y);
  }

  /** @param {Tick[]} ticks */
  widest(ticks) {
    return Math.max(0, ...ticks.map(({label}) => this.context.measureText(label).width));
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 * @param {Drawing} item
 */
function traceOutline(context, view, item) {
  let last = -2;
  forEachPoint(item.points, (x, y, index) => {
    if (index === last + 1) {
      context.lineTo(view.xAt(x), view.yAt(y));
    } else {
      if (item.kind === "area") context.closePath();
      context.moveTo(view.xAt(x), view.yAt(y));
    }
    last = index;
  });
  if (item.kind === "area") context.closePath();
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 * @param {Drawing} item
 */
function traceMarkers(context, view, item) {
  const r = item.width;
  forEachPoint(item.points, (dataX, dataY) => {
    const [x, y] = [view.xAt(dataX), view.yAt(dataY)];
    if (item.kind === "crosses") {
      for (const side of [-r, r]) {
        context.moveTo(x - r, y - side);
        context.lineTo(x + r, y + side);
      }
    } else {
      context.moveTo(x + r, y);
      context.arc(x, y, r, 0, 2 * Math.PI);
    }
  });
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Viewport} view
 * @param {Drawing} item
 */
function traceRules(context, view, item) {
  const upright = item.points.filter((x, i) => i % 2 === 0 && x !== null && x >= view.x.min && x <= view.x.max);
  if (upright.length <= MOST_RULES) context.setLineDash([2, 3]);
  for (const x of /** @type {number[]} */ (upright)) {
    context.moveTo(view.xAt(x), view.top);
    context.lineTo(view.xAt(x), upright.length > MOST_RULES ? view.top + 8 : view.bottom);
  }
  item.points.forEach((y, i) => {
    if (i % 2 === 0 || y === null) return;
    context.moveTo(view.left, view.yAt(y));
    context.lineTo(view.right, view.yAt(y));
  });
}

/**
 * @param {Pen} pen
 * @param {Viewport} view
 * @param {Drawing} item
 */
function drawItem(pen, view, item) {
  if (item.kind === "text") {
    forEachPoint(item.points, (x, y) => pen.write(item.name, view.xAt(x) + 3, view.yAt(y) - 3, "left", item.colour));
    return;
  }
  const isMarker = ["dots", "rings", "crosses"].includes(item.kind);
  const context = pen.use(item.colour, isMarker ? 1.6 : item.width, item.opacity);
  if (item.dashed) context.setLineDash([5, 4]);
  (isMarker ? traceMarkers : item.kind === "rules" ? traceRules : traceOutline)(context, view, item);
  if (item.kind === "dots" || item.kind === "area") context.fill();
  if (item.kind === "area") context.globalAlpha = 1;
  if (item.kind !== "dots" && item.width > 0) context.stroke();
}

/**
 * @param {Pen} pen
 * @param {Viewport} view
 * @param {Cells} heat
 * @param {Span} colours
 */
function drawHeat(pen, view, heat, colours) {
  // Edges on whole pixels of the screen leave no seams.
  const snap = (/** @type {number} */ at) => Math.round(at * window.devicePixelRatio) / window.devicePixelRatio;
  const xs = heat.xEdges.map((x) => snap(view.xAt(x)));
  const ys = heat.yEdges.map((y) => snap(view.yAt(y)));
  const context = pen.use("text");
  let level = -1;
  heat.values.forEach((value, k) => {
    if (value === null) return;
    const [i, j] = [k % (xs.length - 1), Math.floor(k / (xs.length - 1))];
    const fraction = (value - colours.min) / widthOf(colours);
    const wanted = Math.max(0, Math.min(Math.floor(fraction * data.ramp.length), data.ramp.length - 1));
    if (wanted !== level) context.fillStyle = data.ramp[(level = wanted)];
    context.fillRect(xs[i], ys[j], xs[i + 1] - xs[i], ys[j + 1] - ys[j]);
  });
}

/**
 * The sample of an item that stands in a legend.
 * @param {Pen} pen
 * @param {Drawing} item
 */
function drawSwatch(pen, item, left = 2, top = 1) {
  /** @type {Record<string, Partial<Drawing>>} */
  const samples = {
    line: {points: [0, 0.5, 1, 0.5], width: 2},
    area: {points: [0.2, 0, 1, 0, 1, 1, 0.2, 1]},
    rules: {points: item.points[0] === null ? [null, 0.5] : [0.8, null]},
    dots: {width: 3.5},
    rings: {width: 5.5},
  };
  const unit = {min: 0, max: 1};
  const view = new Viewport({x: unit, y: unit}, {left, top, width: 18, height: 12});
  drawItem(pen, view, {...item, points: [0.5, 0.5], ...samples[item.kind]});
}
