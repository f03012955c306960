// Saves a plot as SVG, and its data as CSV.

const SVG = "http://www.w3.org/2000/svg";

/** As much of a canvas's context as the plots use, which draws into an SVG element. */
class SvgContext {
  /** @param {Element} root */
  constructor(root) {
    this.group = root;
    /** @type {Element[]} */
    this.saved = [];
    this.path = "";
    /** @type {number[]} */
    this.dashes = [];
    this.fillStyle = this.strokeStyle = this.font = this.textAlign = "";
    this.lineWidth = this.globalAlpha = 1;
    this.ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  }

  /** @type {(tag: string, attributes: Record<string, string|number>, parent?: Element) => Element} */
  add(tag, attributes, parent = this.group) {
    const element = parent.appendChild(document.createElementNS(SVG, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    return element;
  }

  /** @type {(command: string, ...numbers: number[]) => void} */
  extend(command, ...numbers) {
    this.path += command + numbers.map((number) => Number(number.toFixed(2))).join(" ");
  }

  beginPath() {
    this.path = "";
  }

  closePath() {
    if (this.path) this.extend("z");
  }

  /** @type {(x: number, y: number) => void} */
  moveTo(x, y) {
    this.extend("M", x, y);
  }

  /** @type {(x: number, y: number) => void} */
  lineTo(x, y) {
    this.extend("L", x, y);
  }

  /** @type {(x: number, y: number, radius: number) => void} always a whole circle */
  arc(x, y, radius) {
    this.moveTo(x + radius, y);
    for (const side of [-2, 2]) this.extend("a", radius, radius, 0, 1, 0, side * radius, 0);
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  rect(x, y, width, height) {
    this.extend("M", x, y, x + width, y, x + width, y + height, x, y + height);
    this.closePath();
  }

  fill() {
    if (this.path) this.add("path", {d: this.path, fill: this.fillStyle, opacity: this.globalAlpha});
  }

  stroke() {
    const pen = {stroke: this.strokeStyle, "stroke-width": this.lineWidth, opacity: this.globalAlpha};
    if (this.path) this.add("path", {d: this.path, fill: "none", "stroke-dasharray": this.dashes.join() || 0, ...pen});
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  fillRect(x, y, width, height) {
    this.beginPath();
    this.rect(x, y, width, height);
    this.add("path", {d: this.path, fill: this.fillStyle, "shape-rendering": "crispEdges"});
  }

  /** @type {(x: number, y: number, width: number, height: number) => void} */
  strokeRect(x, y, width, height) {
    this.beginPath();
    this.rect(x, y, width, height);
    this.stroke();
  }

  /** @type {(text: string, x: number, y: number) => void} */
  fillText(text, x, y) {
    const anchor = {center: "middle", right: "end"}[this.textAlign] || "start";
    // XML has no way to write a control character.
    const plain = [...text].map((c) => (c < " " ? " " : c)).join("");
    this.add("text", {x, y, fill: this.fillStyle, "text-anchor": anchor}).textContent = plain;
  }

  /** @param {string} text */
  measureText(text) {
    this.ruler.font = this.font;
    return this.ruler.measureText(text);
  }

  /** @param {number[]} dashes */
  setLineDash(dashes) {
    this.dashes = dashes;
  }

  save() {
    this.saved.push(this.group);
  }

  restore() {
    this.group = this.saved.pop() || this.group;
  }

  /** @type {(x: number, y: number) => void} */
  translate(x, y) {
    this.group = this.add("g", {transform: `translate(${x} ${y})`});
  }

  /** @param {number} angle */
  rotate(angle) {
    this.group = this.add("g", {transform: `rotate(${angle / DEGREE})`});
  }

  /** A plot has one frame. */
  clip() {
    this.add("path", {d: this.path}, this.add("clipPath", {id: "frame"}));
    this.group = this.add("g", {"clip-path": "url(#frame)"});
  }
}

/**
 * A plot as it is shown, with its title and its legend.
 * @param {Panel} panel
 */
function svgOf(panel) {
  const root = document.createElementNS(SVG, "svg");
  const context = new SvgContext(root);
  const pen = new Pen(/** @type {CanvasRenderingContext2D} */ (/** @type {unknown} */ (context)), panel.width);
  context.add("rect", {width: "100%", height: "100%", fill: String(pen.use("paper").fillStyle)});
  pen.write(panel.chart.title, 8, 16, "left");
  let [x, y] = [Infinity, panel.chart.title ? 16 : 0];
  for (const item of panel.items.filter(({inLegend}) => inLegend)) {
    const width = 36 + context.measureText(item.name).width;
    if (x + width > panel.width) [x, y] = [8, y + 18];
    drawSwatch(pen, item, x, y - 10);
    pen.write(item.name, x + 24, y, "left");
    x += width;
  }
  context.translate(0, y + 4);
  panel.paint(pen, false);
  const [width, height] = [panel.width, Math.ceil(y + 4 + panel.height)];
  const attributes = {width, height, viewBox: `0 0 ${width} ${height}`, "font-family": "system-ui, sans-serif",
    "font-size": 12, "stroke-linecap": "round", "stroke-linejoin": "round"};
  for (const [name, value] of Object.entries(attributes)) root.setAttribute(name, String(value));
  return new XMLSerializer().serializeToString(root);
}

/** @typedef {Record<string, string|number|null>} Row heading to cell */

/**
 * @param {Scale} scale
 * @param {string} side "x" or "y", for a scale that has no name of its own
 * @param {...(number|null)} ends a coordinate, or the two ends of a range
 * @returns {Row}
 */
function cellsOf(scale, side, ...ends) {
  const name = scale.name && !scale.name.includes(",") ? scale.name : side;
  const cell = (/** @type {number|null} */ at) => {
    if (at === null || !Number.isFinite(at)) return null;
    if (scale.categories.length > 0) return valueText(scale, at);
    return Number((scale.log ? 10 ** at : at).toPrecision(scale.log ? 4 : 12));
  };
  const heading = (/** @type {number} */ k) =>
    name + (ends.length > 1 ? [" from", " to"][k] : "") + (scale.unit ? ` [${scale.unit}]` : "");
  return Object.fromEntries(ends.map((at, k) => [heading(k), cell(at)]));
}

/**
 * @param {Chart} chart
 * @param {number} x
 * @param {number} y
 * @param {number|null|undefined} time in SI
 * @returns {Row}
 */
function pointRow(chart, x, y, time) {
  /** @type {Row} */
  const row = {};
  if (typeof time === "number" && data.clock) {
    const {name, unit, factor} = data.clock;
    row[unit ? `${name} [${unit}]` : name] = Number((time * factor).toPrecision(12));
  }
  if (!chart.mapCentre) return {...row, ...cellsOf(chart.x, "x", x), ...cellsOf(chart.y, "y", y)};
  const [longitude, latitude] = unproject(chart.mapCentre, x, y);
  return {...row, lat: Number(latitude.toFixed(6)), lon: Number(withinHalfATurn(longitude).toFixed(6))};
}

/**
 * @param {Chart} chart
 * @param {Item} item
 */
function itemRows(chart, item) {
  /** @type {Record<string, (corners: number[]) => Row>} */
  const cellRows = {
    range: ([x, low, , high]) => ({...cellsOf(chart.x, "x", x), ...cellsOf(chart.y, "y", low, high)}),
    layer: ([x, , , value]) => pointRow(chart, x, value, null),
    bin: ([from, , to, count]) => ({...cellsOf(chart.x, "x", from, to), ...cellsOf(chart.y, "y", count)}),
    bar: ([, low, length, high]) => pointRow(chart, length, (low + high) / 2, null),
  };
  /** @type {Row[]} */
  const rows = [];
  for (let k = 0; k < item.cells.length; k += 4) rows.push(cellRows[item.reading](item.cells.slice(k, k + 4)));
  forEachPoint(rows.length > 0 ? [] : pointSeries(chart, item).points, (x, y, k) => {
    rows.push({...(item.members.length > 0 ? {member: item.members[k]} : {}), ...pointRow(chart, x, y, item.times[k])});
  });
  return rows.map((row) => ({series: item.name, ...row}));
}

/**
 * @param {Chart} chart
 * @param {Heat} heat
 * @returns {Row[]}
 */
function heatRows(chart, heat) {
  /** @type {(edges: number[], centres: number[], k: number) => number[]} */
  const ends = (edges, centres, k) => (centres.length > 0 ? [centres[k]] : edges.slice(k, k + 2));
  const across = heat.xEdges.length - 1;
  return heat.values.map((value, k) => ({
    ...cellsOf(chart.x, "x", ...ends(heat.xEdges, heat.xCentres, k % across)),
    ...cellsOf({...chart.y, name: chart.y.name === (chart.colour || {}).name ? "index" : chart.y.name}, "y",
      ...ends(heat.yEdges, heat.yCentres, Math.floor(k / across))),
    ...cellsOf(/** @type {Scale} */ (chart.colour), "value", value),
  }));
}

/**
 * The values that a plot shows, a row for each. Bodies that have no paths are given where they are now.
 * @param {Panel} panel
 */
function csvOf(panel) {
  const {chart, heat, player} = panel;
  /** @type {Row[]} */
  const rows = [...panel.items.filter(hasValues).flatMap((item) => itemRows(chart, item)),
    ...(heat ? heatRows(chart, heat) : [])];
  if (player && !panel.items.some((item) => item.times.length > 0)) {
    forEachPoint(player.positions, (x, y, k) => {
      rows.push({series: player.motion.bodies[k].name, ...pointRow(chart, x, y, player.time)});
    });
  }
  const headings = [...new Set(rows.flatMap(Object.keys))];
  // A spreadsheet would run text that starts like a formula.
  const written = (/** @type {Row[string]|undefined} */ cell) => typeof cell === "string"
    ? `"${cell.replace(/^[=+\-@\t\r]/, "'$&").replace(/"/g, "$&$&")}"`
    : String(typeof cell === "number" ? cell : "");
  return [headings, ...rows.map((row) => headings.map((heading) => row[heading]))]
    .map((cells) => cells.map(written).join() + "\n").join("");
}

/**
 * @param {string} name
 * @param {string} type
 * @param {string} text
 */
function download(name, type, text) {
  const address = URL.createObjectURL(new Blob([text], {type}));
  const link = addElement(document.body, "a", {href: address, download: name});
  link.click();
  link.remove();
  setTimeout(() => URL.revokeObjectURL(address), 60000);
}
