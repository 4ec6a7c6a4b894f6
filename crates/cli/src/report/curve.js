// The answers at the targets, and any one curve of the model.

const BASES = ["measured", "interpolated", "extrapolated", "transferred"];

const asPoint = ([size, ms, low, high, basis, distance, noteIndex, measured, fit]) => ({ size, ms, low, high, basis: BASES[basis], distance, noteIndex, measured: measured || null, fit: fit || null });

function targetPanel(target, index) {
  const place = html("div", {});
  const columns = [
    ["Configuration", (own) => own.configuration, "long"],
    ["Latency (ms)", (own) => html("strong", {}, digits(own.predicted_latency))],
    ["90% interval", (own) => `${digits(own.latency_low)} to ${digits(own.latency_high)}`],
    ["Past the data", (own) => (own.distance > 1 ? `${own.distance}×` : "inside")],
    ["Error to expect", (own) => html("span", { title: own.note }, own.verdict), "text"],
  ];
  const filter = html("input", { type: "search", placeholder: `Find, as in: ${target.answers.at(-1).configuration.split(" ")[0]}`, "aria-label": `Find a configuration at ${target.target}` });
  const list = () => {
    // A word with an equals sign must match whole, or batch_size=1 would find batch_size=16.
    const has = (text, word) => (word.includes("=") ? `${text} `.includes(`${word} `) : text.includes(word));
    const found = target.answers.filter((own) => searchWords(filter).every((word) => has(own.configuration.toLowerCase(), word)));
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
    const own = drawn[index];
    const parts = [own.distance > 1 ? `${own.basis}, ${own.distance}× past the data` : own.basis, notes[own.noteIndex]];
    if (own.measured && own.measured !== own.ms) parts.push(`the table has ${digits(own.measured)} ms`);
    if (marked[index]) parts.push("a target");
    if (own.fit) parts.push(`the held-out fit gave ${digits(own.fit)} ms`);
    return html("span", {}, html("strong", {}, `${sizeAxis}=${own.size}: ${digits(own.ms)} ms`), `, within ${digits(own.low)} to ${digits(own.high)}; ${parts.filter(Boolean).join("; ")}`);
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
    const distance = ({ codes }) => codes.reduce((sum, own, index) => sum + (own !== menus[index].select.selectedIndex) * (1000 + Math.abs(own - menus[index].select.selectedIndex)), 0);
    return curves.filter(({ codes }) => codes[column] === code).reduce((best, curve) => (distance(curve) < distance(best) ? curve : best));
  }

  function choose(curve, isFirst = false) {
    curve.codes.forEach((code, column) => (menus[column].select.selectedIndex = code));
    if (!isFirst) remember("curve", curves.indexOf(curve));
    points = curve.points.map(asPoint);
    // A log axis has no place for a size of 0. The table below has it.
    drawn = points.filter(({ size }) => size > 0);
    const values = ["size", "ms", "high", "low", "fit", "measured"].map((field) => drawn.map((own) => own[field]));
    marked = drawn.map((own) => (curve.targets.includes(own.size) ? own.ms : null));
    plot.show([...values, marked], marked.some(known) ? marked.findIndex(known) : drawn.length - 1);
    numbers.replaceChildren(table(points, [
      [sizeAxis, (own) => own.size],
      ["Latency (ms)", (own) => digits(own.ms)],
      ["90% interval", (own) => `${digits(own.low)} to ${digits(own.high)}`],
      ["In the table", (own) => digits(own.measured)],
      ["Basis", (own) => own.basis, "text"],
      ["Note", (own) => notes[own.noteIndex], "long"],
    ]));
  }

  choose(curves[choices().get("curve")] ?? asked ?? curves[0], true);
  const hint = note(`Any of ${count(curves.length)} curves, with the numbers that predict gives. Point at it, or use the arrow keys. A value that was not measured with the others changes them too.`);
  const controls = html("div", { class: "controls" }, menus.map(({ element }) => element));
  return panel("curve", "One curve", hint, controls, plot.element, html("details", {}, html("summary", {}, "This curve as a table"), numbers));
}
