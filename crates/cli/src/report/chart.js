// Elements, scales and marks. Knows nothing of models.
"use strict";

const MARGIN = { top: 18, right: 14, bottom: 44, left: 60 };
/** A generous width of one character of a tick's label, in pixels. */
const CHARACTER = 7;

/** Strings become text nodes, so nothing from a table is ever parsed as markup. */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// JSON has no NaN: a figure that could not be worked out arrives as null.
const known = Number.isFinite;
const percent = (value) => (known(value) ? `${value.toFixed(1)}%` : "–");
const figure = (value) => (known(value) ? String(Number(value.toPrecision(4))) : "–");
const count = (value) => value.toLocaleString("en-US");

/** Sizes are mostly powers of two, which people know as 4K or 1M. */
function shortSize(value) {
  const unit = [[2 ** 30, "G"], [2 ** 20, "M"], [2 ** 10, "K"]].find(([size]) => value >= size && value % size === 0);
  return unit ? value / unit[0] + unit[1] : String(value);
}

// An axis has a name, ticks and their format, and `share`, which maps a value to 0..1 along it.

function linearAxis(name, values, format = figure) {
  const largest = Math.max(...values.filter(known), 0) || 1;
  const power = 10 ** Math.floor(Math.log10(largest / 5));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => largest / step <= 5.001);
  const ticks = Array.from({ length: Math.ceil(largest / step) + 1 }, (_, index) => index * step);
  return { name, ticks, format, share: (value) => value / ticks.at(-1) };
}

/** `ticksOf` takes the two ends. Zero has no logarithm, so it is drawn one halving below the rest. */
function logAxis(name, values, ticksOf = decimalTicks, format = figure) {
  const positive = values.filter((value) => value > 0);
  const [least, most] = positive.length ? [Math.min(...positive), Math.max(...positive)] : [1, 1];
  const hasZero = values.includes(0);
  const floor = hasZero ? least / 2 : least;
  const padding = Math.max((most / floor) ** 0.03, 1.05);
  const [low, high] = [floor / padding, most * padding];
  const ticks = [...(hasZero ? [0] : []), ...ticksOf(hasZero ? least : low, high)];
  return { name, ticks, format, share: (value) => Math.log(Math.max(value, floor) / low) / Math.log(high / low) };
}

function powersWithin(base, factors, low, high) {
  const ticks = [];
  for (let power = Math.floor(Math.log(low) / Math.log(base)); base ** power <= high; power++) {
    ticks.push(...factors.map((factor) => factor * base ** power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

/** The roundest ticks of which there are enough to read the scale. */
function decimalTicks(low, high) {
  const choices = [[1], [1, 2, 5], [1, 1.5, 2, 3, 4, 5, 6, 8]].map((factors) => powersWithin(10, factors, low, high));
  const even = () => [0.1, 0.5, 0.9].map((share) => Number((low + share * (high - low)).toPrecision(3)));
  return choices.find((ticks) => ticks.length >= 4) ?? even();
}

function binaryTicks(low, high) {
  const ticks = powersWithin(2, [1], low, high);
  return ticks.length >= 2 ? ticks : decimalTicks(low, high);
}

/** Equal slots, addressed by index. */
function bandAxis(name, labels) {
  const ticks = labels.map((_, index) => index);
  return { name, ticks, format: (index) => labels[index], share: (index) => (index + 0.5) / labels.length, banded: true };
}

/** Every n-th tick, so that no two labels touch. */
function thinned(axis, position, room) {
  const fits = (ticks) => ticks.slice(1).every((tick, index) => {
    const needed = (room(axis.format(tick)) + room(axis.format(ticks[index]))) / 2;
    return Math.abs(position(tick) - position(ticks[index])) >= needed;
  });
  for (let stride = 1; ; stride++) {
    const ticks = axis.ticks.filter((_, index) => index % stride === 0);
    if (fits(ticks)) return ticks;
  }
}

function label(x, y, text, attributes = {}) {
  return svg("text", { x, y, "text-anchor": "middle", ...attributes }, text);
}

function axes(plot, xAxis, yAxis) {
  const { x, y, left, right, top, bottom } = plot;
  const xTick = (tick) => [
    !xAxis.banded && svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: top, y2: bottom }),
    label(x(tick), bottom + 17, xAxis.format(tick)),
  ];
  const yTick = (tick) => [
    !yAxis.banded && svg("line", { class: "grid", x1: left, x2: right, y1: y(tick), y2: y(tick) }),
    label(left - 6, y(tick) + 4, yAxis.format(tick), { "text-anchor": "end" }),
  ];
  return [
    thinned(xAxis, x, (text) => text.length * CHARACTER + 4).map(xTick),
    thinned(yAxis, y, () => 14).map(yTick),
    svg("path", { d: `M${left},${top}V${bottom}H${right}`, fill: "none", stroke: "#9aa4b1" }),
    label((left + right) / 2, bottom + 37, xAxis.name, { class: "axis-name" }),
    label(-(top + bottom) / 2, 12, yAxis.name, { class: "axis-name", transform: "rotate(-90)" }),
  ];
}

/** Drawn at its true width, so that text keeps its size on a phone. `marks` gets the plot's geometry. */
function chart(width, height, xAxis, yAxis, marks) {
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const between = (from, to, axis) => (value) => Math.round(10 * (from + (to - from) * axis.share(value))) / 10;
  const plot = { left, right, top, bottom, x: between(left, right, xAxis), y: between(bottom, top, yAxis) };
  const description = [yAxis.name, xAxis.name].filter(Boolean).join(" by ");
  const attributes = { class: "chart", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description };
  return svg("svg", attributes, axes(plot, xAxis, yAxis), marks(plot));
}

// A style is a set of SVG attributes. Marks and the legend share them, so the two can't disagree.

const solid = (colour) => ({ fill: colour });
const hollow = (colour) => ({ fill: "#fff", stroke: colour, "stroke-width": 2 });
const stroke = (colour, dashes = "none") => ({ fill: "none", stroke: colour, "stroke-width": 2, "stroke-dasharray": dashes });

function path(plot, points, style) {
  return svg("polyline", { points: points.map(([x, y]) => `${plot.x(x)},${plot.y(y)}`).join(" "), ...style });
}

function dot(plot, [x, y], style, tip) {
  return svg("circle", { cx: plot.x(x), cy: plot.y(y), r: 3.5, ...style }, svg("title", {}, tip));
}

/** Each series has a name, a style and a value for each label. `behind` draws what the bars stand in front of. */
function barChart(width, xName, labels, yAxis, series, behind = () => []) {
  return chart(width, 250, bandAxis(xName, labels), yAxis, (plot) => {
    const thickness = Math.min(44, (0.84 * (plot.right - plot.left)) / labels.length / series.length);
    const bar = ({ name, style }, rank, value, index) => {
      const cut = yAxis.share(value) > 1;
      const [x, y] = [plot.x(index) + (rank - series.length / 2) * thickness, cut ? plot.top : plot.y(value)];
      const tip = svg("title", {}, `${labels[index]}, ${name}: ${percent(value)}`);
      return [
        svg("rect", { x, y, width: thickness - 1, height: plot.bottom - y, ...style }, tip),
        (cut || thickness >= 24) && label(x + thickness / 2, y - 4, cut ? `↑${value.toFixed(0)}` : value.toFixed(1), { class: "value" }),
      ];
    };
    const bars = (one, rank) => one.values.map((value, index) => known(value) && bar(one, rank, value, index));
    return [behind(plot), series.map(bars)];
  });
}

const SWATCHES = {
  box: ["rect", { x: 2, width: 16, height: 12 }],
  dot: ["circle", { cx: 10, cy: 6, r: 4 }],
  line: ["line", { x1: 0, x2: 20, y1: 6, y2: 6 }],
};

function legend(entries) {
  const entry = ({ name, style, swatch = "box" }) => {
    const [tag, shape] = SWATCHES[swatch];
    return html("span", {}, svg("svg", { width: 20, height: 12, "aria-hidden": true }, svg(tag, { ...style, ...shape })), name);
  };
  return html("div", { class: "legend" }, entries.map(entry));
}

/** A column is its heading, a function from a row to text, and "text" or "long" if it is no number. */
function table(rows, columns) {
  const line = (tag, textOf) => html("tr", {}, columns.map((column) => html(tag, { class: column[2] ?? "" }, textOf(column))));
  const head = html("thead", {}, line("th", ([heading]) => heading));
  const body = html("tbody", {}, rows.map((row) => line("td", ([, cell]) => cell(row))));
  return html("div", { class: "scroll" }, html("table", {}, head, body));
}
