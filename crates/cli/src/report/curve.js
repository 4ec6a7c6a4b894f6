// The answers at the targets, and any one curve of the model.

const BASES = ["measured", "interpolated", "extrapolated", "transferred"];

const asPoint = ([size, ms, low, high, basis, distance, noteIndex, measured, fit]) => ({ size, ms, low, high, basis: BASES[basis], distance, noteIndex, measured: measured || null, fit: fit || null });

function targetPanel(target, index) {
  const place = html("div", {});
  const columns = [
    ["Configuration", (answer) => answer.configuration, "long"],
    ["Latency (ms)", (answer) => html("strong", {}, digits(answer.predicted_latency))],
    ["90% interval", (answer) => `${digits(answer.latency_low)} to ${digits(answer.latency_high)}`],
    ["Past the data", (answer) => (answer.distance > 1 ? `${answer.distance}×` : "inside")],
    ["Error to expect", (answer) => html("span", { title: answer.note }, answer.verdict), "text"],
  ];
  const filter = html("input", { type: "search", placeholder: `Find, as in: ${target.answers.at(-1).configuration.split(" ")[0]}`, "aria-label": `Find a configuration at ${target.target}` });
  const list = () => {
    // A word with an equals sign must match whole, or batch_size=1 would find batch_size=16.
    const has = (text, word) => (word.includes("=") ? `${text} `.includes(`${word} `) : text.includes(word));
    const found = target.answers.filter((answer) => searchWords(filter).every((word) => has(answer.configuration.toLowerCase(), word)));
    found.sort((a, b) => a.distance - b.distance);
    place.replaceChildren(found.length ? cutTable(found, columns) : note(`Nothing matches, of ${count(target.answers.length)} configurations.`));
  };
  filter.addEventListener("input", list);
  list();
  const measure = target.answers.length > 1 && target.measure.length > 0 && html("details", {}, html("summary", {}, "To be sure, measure these"), bullets(target.measure));
  return panel(`target-${index}`, "At your size", html("p", {}, target.verdict), target.answers.length > 8 && filter, place, measure);
}

function curvePanel(scores, { columns, curves, notes }) {
  const sizeAxis = scores.size_axis;
  const asked = curves.find(({ targets }) => targets.length > 0);
  let [points, drawn, marked] = [[], [], []];
  const readout = (index) => {
    const point = drawn[index];
    const parts = [point.distance > 1 ? `${point.basis}, ${point.distance}× past the data` : point.basis, notes[point.noteIndex]];
    if (point.measured && point.measured !== point.ms) parts.push(`the table has ${digits(point.measured)} ms`);
    if (marked[index]) parts.push("a target");
    if (point.fit) parts.push(`the held-out fit gave ${digits(point.fit)} ms`);
    return html("span", {}, html("strong", {}, `${sizeAxis}=${point.size}: ${digits(point.ms)} ms`), `, within ${digits(point.low)} to ${digits(point.high)}; ${parts.filter(Boolean).join("; ")}`);
  };
  const hasFits = curves.some((curve) => curve.points.some((point) => asPoint(point).fit));
  const edge = { stroke: "transparent", width: 0, points: { show: false } };
  const series = [
    {},
    line(known(scores.rows_in_training_data) ? "the model" : "the model of all rows", "blue"),
    { ...edge, label: "90% interval", hue: "blue", mark: "band" },
    edge,
    line(hasFits && "held-out fit, trained without the last 4×", "amber", { dash: [6, 4], points: { show: true, size: 12, width: 2, fill: "transparent" } }),
    dots("measured", "ink"),
    dots(asked && "target", "red", 11),
  ];
  const options = {
    series,
    bands: [{ series: [2, 3], fill: colour("blue", "33") }],
    scales: { x: logScale(2), y: logScale(10) },
    axes: [sizeAxisOf(sizeAxis), logAxis("Latency (ms)")],
  };
  const plot = chart(`Latency against ${sizeAxis}`, options, readout);
  const numbers = html("div", {});
  const menus = columns.map(([name, values], column) => menu(name, values, (code) => choose(nearest(column, code))));

  /** The curve with this value that differs least from the one on show. */
  function nearest(column, code) {
    const distance = ({ codes }) => codes.reduce((sum, code, index) => sum + (code !== menus[index].select.selectedIndex) * (1000 + Math.abs(code - menus[index].select.selectedIndex)), 0);
    return curves.filter(({ codes }) => codes[column] === code).reduce((best, curve) => (distance(curve) < distance(best) ? curve : best));
  }

  function choose(curve, isFirst = false) {
    curve.codes.forEach((code, column) => (menus[column].select.selectedIndex = code));
    if (!isFirst) remember("curve", curves.indexOf(curve));
    points = curve.points.map(asPoint);
    // A log axis has no place for a size of 0. The table below has it.
    drawn = points.filter(({ size }) => size > 0);
    const values = ["size", "ms", "high", "low", "fit", "measured"].map((field) => drawn.map((point) => point[field]));
    marked = drawn.map((point) => (curve.targets.includes(point.size) ? point.ms : null));
    plot.show([...values, marked], marked.some(known) ? marked.findIndex(known) : drawn.length - 1);
    numbers.replaceChildren(table(points, [
      [sizeAxis, (point) => point.size],
      ["Latency (ms)", (point) => digits(point.ms)],
      ["90% interval", (point) => `${digits(point.low)} to ${digits(point.high)}`],
      ["In the table", (point) => digits(point.measured)],
      ["Basis", (point) => point.basis, "text"],
      ["Note", (point) => notes[point.noteIndex], "long"],
    ]));
  }

  choose(curves[choices().get("curve")] ?? asked ?? curves[0], true);
  const hint = note(`Any of ${count(curves.length)} curves, with the numbers that predict gives. Point at it, or use the arrow keys. A value that was not measured with the others changes them too.`);
  const controls = html("div", { class: "controls" }, menus.map(({ element }) => element));
  return panel("curve", "One curve", hint, controls, plot.element, html("details", {}, html("summary", {}, "This curve as a table"), numbers));
}
