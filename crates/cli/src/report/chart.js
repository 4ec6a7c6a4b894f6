// A uPlot chart that follows its box and the theme, and that reads out its points to the mouse and the keyboard.

const colour = (name, alpha = "") => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;
const SERIES = ["red", "amber", "pink", "violet", "green", "sky", "blue"];

/** 4096 as 4K. */
function sizeLabel(value) {
  for (const [unit, suffix] of [[2 ** 30, "G"], [2 ** 20, "M"], [2 ** 10, "K"]]) if (value >= unit && value % unit === 0) return value / unit + suffix;
  return String(Number(value.toPrecision(6)));
}

function axis(label, format = (value) => String(Number(value.toPrecision(6))), more = {}) {
  const line = { stroke: colour("rule"), width: 1 };
  const values = (_, ticks) => ticks.map((tick) => (known(tick) ? format(tick) : ""));
  return { label, stroke: colour("faint"), grid: line, ticks: line, labelFont: "13px system-ui, sans-serif", values, ...more };
}

/** A log scale that ends just outside its values, where uPlot's own would go on to a whole power. */
const logScale = (base) => ({ time: false, distr: 3, log: base, range: (_, low, high) => [(low ?? 1) / 1.15, (high ?? 1) * 1.15] });

/** Ticks at 1, 2 and 5, or only at 1 where the scale is long, or finer where it is short. */
function logTicks(plot, _, low, high) {
  const [span, ticks] = [high / low, []];
  const steps = span > 3000 ? [1] : span > 8 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  for (let power = Math.floor(Math.log10(low)); power <= Math.log10(high); power++) ticks.push(...steps.map((step) => step * 10 ** power));
  return ticks.filter((tick) => tick >= low && tick <= high);
}

/** Powers of two, as many as have room. */
function sizeTicks(plot, _, low, high) {
  const [first, last, ticks] = [Math.ceil(Math.log2(low)), Math.floor(Math.log2(high)), []];
  const stride = Math.ceil(((last - first + 1) * 46) / Math.max(plot.width - 90, 1));
  for (let power = last; power >= first; power -= stride) ticks.unshift(2 ** power);
  return ticks;
}

const sizeAxisOf = (label) => axis(label, sizeLabel, { splits: sizeTicks, filter: (_, ticks) => ticks, size: 34 });
const logAxis = (label, format) => axis(label, format, { splits: logTicks, filter: (_, ticks) => ticks, size: 56 });

/**
 * `readout` puts the point of an index into words. `show` takes new data, and the index to start on. In a scatter plot
 * many points share an x, so the mouse picks the nearest in both directions.
 */
function chart(name, options, readout, isScatter = false) {
  const box = html("div", { class: "chart", tabindex: 0, role: "group", "aria-label": `${name}. The arrow keys move along it.` });
  const words = html("p", { class: "readout", role: "status" });
  let [plot, index, series] = [null, 0, options.series.slice(1)];
  const size = () => ({ width: box.clientWidth || 600, height: box.clientWidth < 500 ? 260 : 340 });
  const place = (point) => [plot.valToPos(plot.data[0][point], "x"), plot.valToPos(plot.data.slice(1).map((values) => values[point]).find(known), "y")];
  const moveTo = (wanted) => {
    const target = Math.max(0, Math.min(wanted, plot.data[0].length - 1));
    const [left, top] = place(target);
    plot.setCursor({ left, top }, false);
    words.replaceChildren(readout((index = target)));
  };
  let nearest = null;
  const snap = (_, left, top) => {
    if (left < 0) return [left, top];
    const distances = plot.data[0].map((_, point) => Math.hypot(...place(point).map((at, axis) => at - [left, top][axis])));
    nearest = distances.reduce((best, distance, point) => (distance < distances[best] ? point : best), 0);
    return place(nearest);
  };
  const follow = ({ cursor }) => known(cursor.idx) && box.matches(":hover") && words.replaceChildren(readout((index = isScatter ? nearest : cursor.idx)));
  const show = (data, start = 0) => {
    const fixed = { legend: { show: false }, hooks: { setCursor: [follow] }, cursor: { y: isScatter, drag: { x: false, setScale: false }, ...(isScatter && { move: snap, points: { show: false } }) } };
    if (plot) plot.setData(data);
    else plot = new uPlot({ ...size(), ...options, ...fixed }, data, box);
    words.replaceChildren(readout((index = start)));
  };
  box.addEventListener("keydown", (event) => {
    const wanted = { ArrowLeft: index - 1, ArrowRight: index + 1, PageUp: index + 50, PageDown: index - 50, Home: 0, End: Infinity }[event.key];
    if (!known(wanted)) return;
    event.preventDefault();
    moveTo(wanted);
  });
  // Only the canvas is drawn again, so the reader's place, focus and choices stay.
  const observer = new ResizeObserver(() => plot && box.clientWidth && plot.setSize(size()));
  const redraw = () => plot?.redraw(false);
  observer.observe(box);
  addEventListener("theme", redraw);
  addEventListener("leave", () => (observer.disconnect(), removeEventListener("theme", redraw), plot?.destroy()), { once: true });

  const key = ({ label, mark, hue }) => label && html("span", {}, html("i", { class: mark, style: `color: var(--${hue})` }), label);
  return { show, element: html("div", {}, html("div", { class: "legend" }, series.map(key)), box, words) };
}

const line = (label, hue, more = {}) => ({ label, hue, mark: more.dash ? "dashed" : "line", stroke: colour(hue), width: 2, spanGaps: true, points: { show: false }, ...more });
const dots = (label, hue, size = 7, alpha = "") => ({ label, hue, mark: "dot", stroke: colour(hue, alpha), paths: () => null, points: { show: true, size, width: 0, fill: colour(hue, alpha) } });
