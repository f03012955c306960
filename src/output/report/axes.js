// Ticks and frames. They follow the rules of plot/ticks.cpp and plot/svg.cpp, for any zoom and any width of window.

/** @param {number} value */
function exponentOf(value) {
  return Math.floor(Math.log10(Math.abs(value)) + 1e-12);
}

/** @param {number} min */
function roundStep(min) {
  const decade = 10 ** exponentOf(min);
  return decade * ([1, 2, 5].find((digit) => digit * decade >= min * (1 - 1e-9)) || 10);
}

/** @param {number} exponent */
function powerOfTen(exponent) {
  return "10" + String(exponent).replace(/./g, (c) => (c === "-" ? "⁻" : "⁰¹²³⁴⁵⁶⁷⁸⁹"[Number(c)]));
}

/**
 * @param {number} value
 * @param {number} step
 * @param {number} largest
 */
function numberLabel(value, step, largest) {
  if (Math.abs(value) < step / 2) return "0";
  const exponent = largest >= 1e6 || largest < 1e-3 ? exponentOf(largest) : 0;
  const digits = (Math.abs(value) / 10 ** exponent).toFixed(Math.min(Math.max(0, exponent - exponentOf(step)), 20));
  return (value < 0 ? "−" : "") + digits + (exponent === 0 ? "" : "×" + powerOfTen(exponent));
}

/**
 * @param {Span} span
 * @param {number} room
 * @param {number} minStep
 */
function linearTicks(span, room, minStep) {
  let step = roundStep(Math.max(widthOf(span) / room, minStep));
  if (Math.floor(span.max / step) <= Math.ceil(span.min / step)) step = roundStep(Math.max(step / 2.5, minStep));
  const first = Math.ceil(span.min / step - 1e-9);
  const largest = Math.max(Math.abs(span.min), Math.abs(span.max));
  /** @type {Tick[]} */
  const found = [];
  for (let k = 0; k <= 2 * room && (first + k) * step <= span.max + 1e-9 * step; ++k) {
    found.push({at: (first + k) * step, label: numberLabel((first + k) * step, step, largest)});
  }
  return found;
}

/**
 * @param {Span} span
 * @param {number} room
 * @returns {Tick[]}
 */
function logTicks(span, room) {
  if (widthOf(span) < 1) {
    const values = linearTicks({min: 10 ** span.min, max: 10 ** span.max}, room * 0.8, 0);
    return values.map(({at, label}) => ({at: Math.log10(at), label}));
  }
  const stride = roundStep(Math.max(1, widthOf(span) / room));
  const digits = widthOf(span) > Math.max(2, room / 3) ? [1] : [1, 2, 5];
  const isPlain = span.min > -4 && span.max < 5;
  const found = [];
  for (let decade = stride * Math.floor(span.min / stride); decade <= span.max + 1e-9; decade += stride) {
    for (const digit of digits) {
      const power = (digit > 1 ? digit + "×" : "") + powerOfTen(decade);
      const label = isPlain ? numberLabel(digit * 10 ** decade, 10 ** decade, 1) : power;
      found.push({at: decade + Math.log10(digit), label});
    }
  }
  return found.filter(({at}) => at >= span.min - 1e-9 && at <= span.max + 1e-9);
}

/**
 * Round values in a part of a scale, no more than about `room` of them.
 * @param {Scale} scale
 * @param {Span} span
 * @param {number} room
 * @returns {Tick[]}
 */
function ticksOf(scale, span, room) {
  const max = Math.max(room, 2.5);
  if (scale.log) return logTicks(span, max);
  if (scale.categories.length === 0) return linearTicks(span, max, scale.whole && widthOf(span) >= 1 ? 1 : 0);
  const stride = Math.max(1, Math.ceil(widthOf(span) / (3 * max)));
  return scale.categories
    .map((name, at) => ({at, label: name.length > 24 ? name.slice(0, 23) + "…" : name}))
    .filter(({at}) => at % stride === 0 && at >= span.min && at <= span.max);
}

/**
 * A coordinate as the value that it stands for, with its unit.
 * @param {Scale} scale
 * @param {number} at
 */
function valueText(scale, at) {
  if (scale.categories.length > 0) return scale.categories[Math.round(at)] || "";
  if (!Number.isFinite(at)) return "none";
  const value = scale.log ? Number((10 ** at).toPrecision(4)) : Number(at.toPrecision(12));
  const isExtreme = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9);
  return `${isExtreme ? value.toExponential() : value} ${scale.unit}`.trim();
}

/**
 * A time in SI, as the page's clock writes it.
 * @param {number} time
 */
function timeText(time) {
  const {name, unit, factor} = data.clock || {name: "t", unit: "", factor: 1};
  return `${name} = ${Number((time * factor).toPrecision(7))} ${unit}`.trim();
}

/** A frame on a canvas, and the region of a chart that it shows. */
class Viewport {
  /**
   * @param {Region} region
   * @param {{left: number, top: number, width: number, height: number}} frame
   */
  constructor(region, {left, top, width, height}) {
    this.x = region.x;
    this.y = region.y;
    this.left = left;
    this.top = top;
    this.width = width;
    this.height = height;
  }

  get right() {
    return this.left + this.width;
  }

  get bottom() {
    return this.top + this.height;
  }

  /** @param {number} x */
  xAt(x) {
    return this.left + ((x - this.x.min) / widthOf(this.x)) * this.width;
  }

  /** @param {number} y */
  yAt(y) {
    return y === -Infinity ? this.bottom - 7 : this.top + ((this.y.max - y) / widthOf(this.y)) * this.height;
  }

  /**
   * The coordinates under a place on the canvas.
   * @param {{x: number, y: number}} pixel
   */
  under(pixel) {
    return {
      x: this.x.min + ((pixel.x - this.left) / this.width) * widthOf(this.x),
      y: this.y.max - ((pixel.y - this.top) / this.height) * widthOf(this.y),
    };
  }

  /** Widens one of its spans, so that a unit is as long on both axes. */
  equalise() {
    const scale = Math.min(this.width / widthOf(this.x), this.height / widthOf(this.y));
    const across = this.width / scale - widthOf(this.x);
    const up = this.height / scale - widthOf(this.y);
    const below = Math.abs(this.y.min) < 0.1 * widthOf(this.y) ? 0.1 : 0.5;
    this.x = {min: this.x.min - across / 2, max: this.x.max + across / 2};
    this.y = {min: this.y.min - below * up, max: this.y.max + (1 - below) * up};
  }
}
