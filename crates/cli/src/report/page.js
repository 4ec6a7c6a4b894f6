// The list of models, and the chosen model's panels. The URL's fragment holds the choice: #model=ID&curve=N.

const MODELS = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Okabe and Ito's colours, with a deeper blue: they stay apart for colour-blind readers.
const [BLUE, RED, GREEN, AMBER, PINK, SKY] = ["#0b62b0", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"];
const [INK, GREY] = ["#1c2430", "#6b7583"];

const SPLITS = {
  scatter: { colour: BLUE, held: "20% of configurations" },
  gap: { colour: GREEN, held: "every third size on every curve" },
  beyond: { colour: RED, held: "the top 4× of every curve" },
  shape: { colour: PINK, held: "whole shapes" },
  sparse: { colour: AMBER, held: "90% of configurations" },
  far: { colour: INK, held: "the top 16× of every curve; the top 4× are scored" },
  batch: { colour: SKY, held: "the top 4× of the batch size" },
  held_out: { colour: RED, held: "rows new to the model" },
  in_training: { colour: GREY, held: "nothing" },
};

const UNITS = [
  [/^(isl|step|kv_len|window_size)$|tokens/, "tokens"],
  [/^batch_size$/, "requests"],
  [/heads$/, "heads"],
  [/^(topk|num_experts)$/, "experts"],
  [/^num_gpus$|[te]p_size$/, "GPUs"],
  [/^([mnk]|head_dim|(hidden|inter|message)_size)$/, "elements"],
];

/** A table of another layout may have sizes whose unit nobody told us. */
function withUnit(column) {
  const unit = UNITS.find(([pattern]) => pattern.test(column));
  return unit ? `${column} (${unit[1]})` : column;
}

const note = (text) => html("p", { class: "note" }, text);
const heldOut = (scores) => scores.splits.filter(({ split }) => split !== "in_training");

function splitsPanel({ scores: { splits, untested } }, width) {
  const series = [
    ["kernelcast", "mean", BLUE],
    ["table interpolation", "interpolation", AMBER],
    ["formula alone", "formula", GREY],
    ["formula + trees only", "trees", "#a0a9b5"],
    ["formula + network only", "network", "#cdd3db"],
  ].map(([name, field, colour]) => ({ name, field, style: solid(colour), values: splits.map((split) => split[field]) }));
  // One extreme baseline would flatten every other bar, so the axis stops short of it.
  const ceiling = Math.max(10, ...splits.map(({ mean }) => 4 * mean));
  const errors = linearAxis("Mean error (%)", series.flatMap(({ values }) => values.map((value) => Math.min(value, ceiling))));
  const percents = (name, field) => [name, (split) => percent(split[field])];
  const unanswered = splits.some((split) => split.unanswered) ? [["Unanswered", (split) => count(split.unanswered)]] : [];
  return [
    note("Lower is better. Table interpolation reads the same training rows. An arrow marks a bar that runs off the scale."),
    legend(series),
    barChart(width, "Split", splits.map(({ split }) => split), errors, series),
    table(splits, [
      ["Split", ({ split }) => split, "text"],
      ["Mean error", ({ mean }) => html("strong", {}, percent(mean))],
      percents("Table interpolation", "interpolation"),
      percents("Median error", "median"),
      percents("90th percentile", "p90"),
      percents("Inside the 90% interval", "coverage"),
      ["Interval width", (split) => (known(split.width) ? `±${percent(split.width)}` : "–")],
      ["Rows", ({ rows }) => count(rows)],
      ...unanswered,
      ["Held out", ({ split }) => SPLITS[split].held, "long"],
    ]),
    unanswered.length > 0 && note("A row with no answer counts as an error of 100%."),
    untested.length > 0 && note(`Untested, for want of rows to hold out: ${untested.join(", ")}.`),
  ];
}

function distanceBars(scores, width, field, yAxis, colour, behind) {
  const series = [{ name: field, style: solid(colour), values: scores.distances.map((score) => score[field]) }];
  const labels = scores.distances.map(({ distance }) => `${distance / 2}–${distance}×`);
  return barChart(width, `Distance (× last trained ${scores.size_axis})`, labels, yAxis, series, behind);
}

function distancePanel({ scores }, width) {
  const errors = linearAxis("Mean error (%)", scores.distances.map(({ mean }) => mean));
  return [
    note(`Held-out rows beyond the end of their curve. Rows in each bar: ${scores.distances.map(({ rows }) => count(rows)).join("; ")}.`),
    distanceBars(scores, width, "mean", errors, BLUE),
  ];
}

function coveragePanel({ scores }, width) {
  const aim = ({ left, right, y }) => svg("line", { x1: left, x2: right, y1: y(90), y2: y(90), ...stroke(GREY, "5 4"), "stroke-width": 1 });
  return [
    note("The same rows. An honest 90% interval reaches the dashed line."),
    distanceBars(scores, width, "coverage", linearAxis("Inside the 90% interval (%)", [100]), SKY, aim),
  ];
}

const CURVE = {
  line: { name: "predicted", style: stroke(BLUE), swatch: "line" },
  band: { name: "90% interval", style: { fill: BLUE, "fill-opacity": 0.18 } },
  trained: { name: "measured, trained on", style: solid(INK), swatch: "dot" },
  held_out: { name: "measured, held out", style: hollow(RED), swatch: "dot" },
};

/** Shades what lies past the training rows: there the model is on its own. */
function pastTheData(plot, trained) {
  const x = plot.x(Math.max(...trained.map(([size]) => size)));
  const [y, width, height] = [plot.top, plot.right - x, plot.bottom - plot.top];
  return [
    svg("rect", { x, y, width, height, fill: GREY, "fill-opacity": 0.07 }),
    label(plot.right, y - 5, "past this curve's training rows", { "text-anchor": "end" }),
  ];
}

function curveChart(curve, column, width) {
  const predicted = curve.predicted.filter((point) => point.every(known));
  const points = [...predicted, ...curve.trained, ...curve.held_out];
  const sizes = logAxis(withUnit(column), points.map(([size]) => size), binaryTicks, shortSize);
  const latencies = logAxis("Latency (ms)", points.flatMap((point) => point.slice(1)));
  const edge = (index) => predicted.map((point) => [point[0], point[index]]);
  const tip = ([size, ms]) => `${column}=${size}: ${figure(ms)} ms`;
  return chart(width, Math.min(380, width), sizes, latencies, (plot) => [
    curve.trained.length > 0 && pastTheData(plot, curve.trained),
    path(plot, [...edge(2), ...edge(3).reverse()], { class: "band", ...CURVE.band.style }),
    path(plot, edge(1), CURVE.line.style),
    ["trained", "held_out"].map((side) => curve[side].map((point) => dot(plot, point, { class: side, ...CURVE[side].style }, tip(point)))),
  ]);
}

function curvePanel(model, width) {
  const { scores, pictures: { curves } } = model;
  const options = curves.map((curve, index) => html("option", { value: index }, curve.label || "the only curve"));
  const select = html("select", { id: "curve-select", "aria-label": "Curve" }, options);
  const picture = html("div");
  const draw = (index) => {
    options.forEach((option, own) => option.toggleAttribute("selected", own === index));
    const caption = html("p", { class: "note caption" }, curves[index].label);
    picture.replaceChildren(caption, legend(Object.values(CURVE)), curveChart(curves[index], scores.size_axis, width));
  };
  select.addEventListener("change", () => {
    // No new history entry and no redraw of the page, so that the arrow keys can step through the curves.
    history.replaceState(null, "", link(model, select.selectedIndex));
    draw(select.selectedIndex);
  });
  draw(choice().curve);
  return [note("A sample of the sweep's curves, each drawn past its last measurement. Both axes are logarithmic."), select, picture];
}

function scatterPanel({ pictures: { scatter } }, width) {
  const series = scatter.map(([name, points]) => ({ name, points, style: solid(SPLITS[name].colour), swatch: "dot" }));
  const values = series.flatMap(({ points }) => points.flat()).filter((ms) => ms > 0);
  if (!values.length) return [note("No row was answered.")];
  // Dealt in turns, so that the last split does not hide the others.
  const dealt = series.flatMap((one) => one.points.map((point, turn) => ({ ...one, point, turn }))).sort((a, b) => a.turn - b.turn);
  const tip = (name, [measured, predicted]) => `${name}: measured ${figure(measured)} ms, predicted ${figure(predicted)} ms`;
  const diagonal = [Math.min(...values), Math.max(...values)].map((ms) => [ms, ms]);
  return [
    note("A sample of each split. Points above the line are predicted too slow."),
    legend(series),
    chart(width, Math.min(400, width), logAxis("Measured (ms)", values), logAxis("Predicted (ms)", values), (plot) => [
      dealt.map(({ name, point, style }) => dot(plot, point, { ...style, r: 2.4, "fill-opacity": 0.65 }, tip(name, point))),
      path(plot, diagonal, { ...stroke(INK), "stroke-width": 0.7 }),
    ]),
  ];
}

// The same steps for every model, so that two maps can be compared.
const SHADES = [
  [2, "under 2%", "#fdf3d8"],
  [5, "2–5%", "#fbd589"],
  [10, "5–10%", "#f5a04c"],
  [20, "10–20%", "#dc5a2a"],
  [50, "20–50%", "#a3202a"],
  [Infinity, "50% or more", "#4f0d25"],
].map(([below, name, colour]) => ({ below, name, style: solid(colour) }));

function mapPanel({ pictures: { map } }, width) {
  const [[xName, xBands], [yName, yBands]] = map.axes;
  const xAxis = bandAxis(withUnit(xName), xBands.map(shortSize));
  const yAxis = bandAxis(withUnit(yName), yName ? yBands.map(shortSize) : [""]);
  const cell = (plot, [sum, rows], index) => {
    const [column, line, mean] = [index % xBands.length, Math.floor(index / xBands.length), sum / rows];
    const [across, up] = [(plot.right - plot.left) / xBands.length, (plot.bottom - plot.top) / yBands.length];
    const bands = `${xName} from ${xBands[column]}` + (yName && `, ${yName} from ${yBands[line]}`);
    const box = { x: plot.x(column) - across / 2 + 0.5, y: plot.y(line) - up / 2 + 0.5, width: across - 1, height: up - 1 };
    const { style } = SHADES.find(({ below }) => mean < below);
    return svg("rect", { class: "cell", ...box, ...style }, svg("title", {}, `${bands}: ${percent(mean)} on ${count(rows)} rows`));
  };
  const height = Math.min(400, width, 80 + 50 * yBands.length);
  return [
    note("Mean error of the held-out rows of all splits. Labels give where a cell starts; a blank cell has no rows."),
    legend(SHADES),
    chart(width, height, xAxis, yAxis, (plot) => map.cells.map((own, index) => own[1] > 0 && cell(plot, own, index))),
  ];
}

function worstPanel({ scores }) {
  const rows = heldOut(scores).flatMap(({ split, worst }) => worst.map((row) => ({ split, ...row })));
  return [
    note("The largest errors of each split. A row that is wrong in several splits may be a bad measurement."),
    table(rows.sort((a, b) => b.error - a.error), [
      ["Error", ({ error }) => percent(error)],
      ["Configuration", ({ configuration }) => configuration, "long"],
      ["Measured (ms)", (row) => figure(row.measured_ms)],
      ["Predicted (ms)", (row) => (known(row.predicted_ms) ? figure(row.predicted_ms) : "no answer")],
      ["Split", ({ split }) => split, "text"],
      ["Row", ({ place }) => place, "long"],
    ]),
  ];
}

function learningPanel({ scores: { learning_curve: steps } }, width) {
  const series = [
    ["no donors, random rows", "alone_random", AMBER, "5 4"],
    ["no donors, planned rows", "alone_planned", AMBER],
    ["with donors, random rows", "donors_random", BLUE, "5 4"],
    ["with donors, planned rows", "donors_planned", BLUE],
  ].map(([name, field, colour, dashes]) => {
    const points = steps.filter((step) => known(step[field])).map((step) => [step.rows, step[field]]);
    return { name, field, colour, points, style: stroke(colour, dashes), swatch: "line" };
  });
  const budgets = steps.map(({ rows }) => rows);
  const errors = linearAxis("Mean error (%)", series.flatMap(({ points }) => points.map(([, error]) => error)));
  const line = (plot, { name, colour, points, style }) => [
    path(plot, points, style),
    points.map((point) => dot(plot, point, solid(colour), `${name}, ${point[0]} rows: ${percent(point[1])}`)),
  ];
  return [
    note("Error against the number of rows measured, on configurations that could not be chosen."),
    legend(series),
    chart(width, 300, logAxis("Measured (rows)", budgets, () => budgets), errors, (plot) => series.map((one) => line(plot, one))),
    table(steps, [
      ["Rows", ({ rows }) => count(rows)],
      ...series.map(({ name, field }) => [name[0].toUpperCase() + name.slice(1), (step) => percent(step[field])]),
      ["Inside the 90% interval (donors, planned)", ({ coverage }) => percent(coverage)],
    ]),
  ];
}

const MAX_GROUPS = 16;

function outlookPanel({ scores: { at } }) {
  return [
    note(`What to expect at ${at.column}=${at.value}. Curves end at different sizes, so some lie further from it than others.`),
    table(at.groups.slice(0, MAX_GROUPS), [
      ["Curves end at", (group) => count(group.last_measured)],
      ["Distance", ({ distance }) => `${figure(distance)}×`],
      ["Error to expect", (group) => (known(group.expected_error) ? percent(group.expected_error) : "untested")],
      ["Curves", ({ curves }) => count(curves.length)],
      ["For example", ({ curves }) => curves[0], "long"],
    ]),
    at.groups.length > MAX_GROUPS && note(`Ends further out, not shown: ${at.groups.length - MAX_GROUPS}. evaluate --json lists all.`),
    at.measure.length > 0 && [html("p", {}, "To be sure, measure:"), html("ul", {}, at.measure.map((text) => html("li", {}, html("code", {}, text))))],
  ];
}

function panelsOf({ scores, pictures }) {
  const [mapped, far] = [pictures.map.cells.some(([, rows]) => rows > 0), scores.distances.length > 0];
  return [
    { id: "splits", title: "Error by split", draw: splitsPanel, wide: true },
    scores.learning_curve && { id: "learning", title: "Learning curve", draw: learningPanel, wide: true },
    scores.at && { id: "outlook", title: "Outlook", draw: outlookPanel, wide: true },
    far && { id: "distance", title: "Error past the data", draw: distancePanel },
    far && { id: "coverage", title: "Coverage past the data", draw: coveragePanel },
    pictures.curves.length > 0 && { id: "curve", title: "Latency curve", draw: curvePanel, wide: true },
    { id: "scatter", title: "Predicted against measured", draw: scatterPanel, wide: !mapped },
    mapped && { id: "map", title: "Where the error is", draw: mapPanel },
    heldOut(scores).length > 0 && { id: "worst", title: "Worst rows", draw: worstPanel, wide: true },
  ].filter(Boolean);
}

const titleOf = ({ scores }) => `${scores.op} on ${scores.device}`;

function factsOf({ scores }) {
  const facts = [
    scores.model_id,
    `${count(scores.rows)} rows`,
    known(scores.rows_in_training_data) && `${count(scores.rows_in_training_data)} of them in the training data`,
    known(scores.noise) && `repeats differ by ${percent(scores.noise)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

function link({ scores }, curve = 0) {
  return `#${new URLSearchParams({ model: scores.model_id, curve })}`;
}

/** A fragment from another report falls back to the first model and curve. */
function choice() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const model = MODELS.find(({ scores }) => scores.model_id === asked.get("model")) ?? MODELS[0];
  const curve = Number(asked.get("curve"));
  return { model, curve: model.pictures.curves[curve] ? curve : 0 };
}

/** The width that the charts were drawn for. */
let drawnWidth = 0;

function showChosen() {
  const { model } = choice();
  const panels = panelsOf(model);
  const sections = panels.map(({ id, title, wide }) => html("section", { id, class: wide ? "wide" : "" }, html("h3", {}, title)));
  byId("chosen").replaceChildren(html("h2", {}, titleOf(model)), note(factsOf(model)), html("div", { class: "panels" }, sections));
  // The empty sections are laid out first: a heading's width is the room that its chart has.
  const widths = sections.map((section) => Math.max(section.firstChild.clientWidth, 240));
  panels.forEach(({ draw }, index) => filled(sections[index], {}, draw(model, widths[index])));
  drawnWidth = byId("chosen").clientWidth;
  for (const entry of ENTRIES) entry.element.setAttribute("aria-current", entry.model === model);
}

const ENTRIES = MODELS.map((model) => {
  const name = html("span", {}, html("strong", {}, titleOf(model)), html("small", {}, model.scores.model_id));
  const element = html("a", { class: "model", href: link(model) }, name, html("span", {}, model.verdict.join(" ")));
  return {
    model,
    element,
    words: `${titleOf(model)} ${model.scores.model_id}`.toLowerCase(),
    error: Math.max(0, ...heldOut(model.scores).map(({ mean }) => mean)),
    coverage: Math.min(100, ...heldOut(model.scores).map(({ coverage }) => coverage)),
  };
});

const ORDERS = {
  name: (a, b) => a.model.scores.model_id.localeCompare(b.model.scores.model_id, "en", { numeric: true }),
  error: (a, b) => b.error - a.error,
  coverage: (a, b) => a.coverage - b.coverage,
};

function showModels() {
  const asked = byId("filter").value.toLowerCase().split(/\s+/);
  const shown = ENTRIES.filter(({ words }) => asked.every((word) => words.includes(word))).sort(ORDERS[byId("order").value]);
  byId("models").replaceChildren(...shown.map(({ element }) => element));
  byId("count").textContent = `${shown.length} of ${ENTRIES.length} models. Choose one to see its charts.`;
}

function start() {
  byId("controls").hidden = MODELS.length < 2;
  if (!MODELS.length) return byId("chosen").append(note("No model was evaluated."));
  showModels();
  showChosen();
  // A link may name a model that is far down the list.
  byId("models").scrollTop = document.querySelector("[aria-current=true]").offsetTop;
  for (const control of ["filter", "order"]) byId(control).addEventListener("input", showModels);
  addEventListener("hashchange", showChosen);
  // A phone reports a resize whenever its address bar slides away; only a new width needs new charts.
  addEventListener("resize", () => byId("chosen").clientWidth !== drawnWidth && showChosen());
}

start();
