// Throughput for each GPU against each user's speed. Its curves share no axis of values, which uPlot needs, so it is SVG.

const CURVE_HUES = ["blue", "red", "green", "amber", "violet", "pink", "sky"];
const MARGIN = { left: 74, right: 14, top: 14, bottom: 46 };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

/** Round values from 0 to past `most`. */
function roundTicks(most, room) {
  const power = 10 ** Math.floor(Math.log10(most / room));
  const stride = [1, 2, 5, 10].map((multiple) => multiple * power).find((step) => most / step <= room);
  return Array.from({ length: Math.ceil(most / stride) + 1 }, (_, index) => Number((index * stride).toPrecision(6)));
}

/** A slower step lowers a user's speed and the throughput alike, so a band runs along the rays from the origin. */
const endOfBand = ({ tpot, tokens }, end) => [1000 / tpot[end], (tokens * tpot[0]) / tpot[end]];

function drawFrontier({ curves, runs }, width, readOut) {
  const height = width < 500 ? 300 : 420;
  const ends = [...curves.flatMap(({ points }) => points.map((point) => endOfBand(point, 1))), ...[...runs, ...curves.flatMap(({ marks }) => marks)].map(({ tpot, tokens }) => [1000 / tpot, tokens])];
  const targetSpeed = DATA.max_tpot && 1000 / DATA.max_tpot;
  const xTicks = roundTicks(Math.max(...ends.map(([speed]) => speed), targetSpeed), width < 500 ? 5 : 10);
  const yTicks = roundTicks(Math.max(...ends.map(([, tokens]) => tokens)), 7);
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const x = (speed) => MARGIN.left + ((right - MARGIN.left) * speed) / xTicks.at(-1);
  const y = (tokens) => bottom - ((bottom - MARGIN.top) * tokens) / yTicks.at(-1);
  const path = (pairs) => pairs.map(([speed, tokens]) => `${x(speed)},${y(tokens)}`).join(" ");
  const label = (left, top, anchor, text, more = {}) => svg("text", { x: left, y: top, "text-anchor": anchor, ...more }, String(text));
  const pointable = (element, words) => {
    element.setAttribute("tabindex", 0);
    element.setAttribute("aria-label", words);
    for (const event of ["mouseenter", "focus"]) element.addEventListener(event, () => readOut(words));
    return element;
  };
  const speedWords = (tpot, tokens) => `${digits(tpot)} ms for each token, and ${digits(tokens)} tokens a second for each GPU`;
  const hueOf = (name) => `var(--${CURVE_HUES[curves.findIndex((curve) => curve.name === name)] ?? "faint"})`;

  const band = ({ points }, index) => svg("polygon", { class: "band", fill: `var(--${CURVE_HUES[index]})`, points: path([...points.map((point) => endOfBand(point, 1)), ...points.map((point) => endOfBand(point, 2)).reverse()]) });
  const curve = ({ name, points, marks }, index) => {
    const dot = (point) => {
      const words = `${name} with ${count(point.users)} users: the first token in ${digits(point.ttft)} ms, ${speedWords(point.tpot[0], point.tokens)}`;
      const isLate = DATA.max_ttft && point.ttft > DATA.max_ttft;
      return pointable(svg("circle", { class: isLate ? "late" : "dot", cx: x(1000 / point.tpot[0]), cy: y(point.tokens), r: 3.5 }), words);
    };
    const ring = ({ tpot, tokens, load }) => pointable(svg("circle", { class: "answer", cx: x(1000 / tpot), cy: y(tokens), r: 8 }), `The answer for ${name} at ${load}: ${speedWords(tpot, tokens)}`);
    return svg("g", { class: "curve", style: `color: var(--${CURVE_HUES[index]})` }, svg("polyline", { points: path(points.map((point) => endOfBand(point, 0))) }), marks.map(ring), points.map(dot));
  };
  const run = ({ name, load, tpot, tokens }) => pointable(svg("path", { class: "run", fill: hueOf(name), d: `M${x(1000 / tpot)},${y(tokens) - 7}l7,7l-7,7l-7,-7z` }), `Measured: ${name} at ${load}: ${speedWords(tpot, tokens)}`);
  const target = targetSpeed && [
    svg("rect", { class: "too-slow", x: MARGIN.left, y: MARGIN.top, width: x(targetSpeed) - MARGIN.left, height: bottom - MARGIN.top }),
    svg("line", { class: "target", x1: x(targetSpeed), x2: x(targetSpeed), y1: MARGIN.top, y2: bottom }),
    label(x(targetSpeed) + (targetSpeed > 0.7 * xTicks.at(-1) ? -6 : 6), MARGIN.top + 14, targetSpeed > 0.7 * xTicks.at(-1) ? "end" : "start", `target: ${DATA.max_tpot} ms for each token`),
  ];
  return svg("svg", { class: "frontier", width, height, role: "group", "aria-label": "Throughput for each GPU against each user's speed" },
    xTicks.map((tick) => [svg("line", { class: "grid", x1: x(tick), x2: x(tick), y1: MARGIN.top, y2: bottom }), label(x(tick), bottom + 16, "middle", count(tick))]),
    yTicks.map((tick) => [svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(tick), y2: y(tick) }), label(MARGIN.left - 6, y(tick) + 4, "end", count(tick))]),
    label((MARGIN.left + right) / 2, height - 8, "middle", "Tokens a second for each user"),
    label(0, 0, "middle", "Output tokens a second for each GPU", { transform: `translate(13, ${(MARGIN.top + bottom) / 2}) rotate(-90)` }),
    target, curves.map(band), curves.map(curve), runs.map(run));
}

function frontier(chart) {
  const [box, words] = [html("div", { class: "chart" }), html("p", { class: "readout", role: "status" }, "Point at a mark to read it.")];
  let drawnWidth = 0;
  new ResizeObserver(() => {
    if (box.clientWidth !== drawnWidth) box.replaceChildren(drawFrontier(chart, (drawnWidth = box.clientWidth), (text) => words.replaceChildren(text)));
  }).observe(box);
  const key = ({ name }, index) => html("span", {}, html("i", { class: "line", style: `color: var(--${CURVE_HUES[index]})` }), name);
  return [html("div", { class: "legend" }, chart.curves.map(key)), box, words];
}
