// How large the errors are, and where.

const HELD_OUT = {
  scatter: "20% of configurations",
  gap: "every third size on every curve",
  beyond: "the top 4× of every curve",
  shape: "whole shapes",
  sparse: "90% of configurations",
  far: "the top 16× of every curve; the top 4× are scored",
  batch: "the top 4× of the batch size",
  decode: "later steps of decodes alone",
  prefill: "later steps with a prefill",
  held_out: "rows new to the model",
  in_training: "nothing: the model was trained on these",
};

/** A map's colour is full at this error, in percent. */
const FULL_ERROR = 15;

function splitsPanel({ splits, untested }) {
  const percents = (name, field) => [name, (split) => percent(split[field])];
  const columns = [
    ["Split", ({ split }) => split, "text"],
    ["Mean error", ({ mean }) => html("strong", {}, percent(mean))],
    splits.some(({ interpolation }) => known(interpolation)) && percents("Table interpolation", "interpolation"),
    percents("Median", "median"),
    percents("90th percentile", "p90"),
    percents("Inside the 90% interval", "coverage"),
    ["Interval width", ({ width }) => (known(width) ? `±${percent(width)}` : "–")],
    ["QueryRows", ({ rows }) => count(rows)],
    splits.some(({ unanswered }) => unanswered) && ["Unanswered, as 100% off", ({ unanswered }) => count(unanswered)],
    ["Held out", ({ split }) => HELD_OUT[split], "long"],
  ];
  const meaning = note("An error is the gap between predicted and measured latency, in percent of the measured.");
  const missing = untested.length > 0 && note(`Untested, for want of rows to hold out: ${untested.join(", ")}.`);
  return panel("splits", "How large the errors are", meaning, table(splits, columns.filter(Boolean)), missing);
}

function distancePanel({ distances_by_size: distances }) {
  const rows = table(distances, [
    ["Outside the data in", ({ column }) => column, "text"],
    ["By", ({ distance }) => `${distance / 2}–${distance}×`],
    ["Mean error", ({ mean }) => percent(mean)],
    ["Inside the 90% interval", ({ coverage }) => percent(coverage)],
    ["QueryRows", ({ rows }) => count(rows)],
  ]);
  return panel("distance", "Past the data", note("Held-out rows, under the size in which they lie furthest out."), rows);
}

function mapCell([rows, mean, worst]) {
  if (!rows) return html("td", {});
  const style = `background: color-mix(in srgb, var(--red) ${Math.round(70 * Math.min(mean / FULL_ERROR, 1))}%, transparent)`;
  const title = `${percent(mean)} over ${count(rows)} rows${worst ? `, with ${worst} of the worst` : ""}`;
  return html("td", { style, title, class: worst ? "worst" : "" }, mean.toFixed(mean < 9.95 ? 1 : 0), worst > 0 && html("sup", {}, `●${worst}`));
}

/** The rows that a stale model was trained on count too. */
const scoredRows = (isStale) => (isStale ? "rows" : "held-out rows");

function mapPanel({ size_axis: sizeAxis, is_stale: isStale, errors: { by_column: columns, worst } }) {
  const bands = columns.at(-1).values.map(({ value }) => value.replace(/\d+(\.\d+)?/g, (number) => sizeLabel(Number(number))));
  const line = ({ value, rows, mean, worst, along_axis: cells }, name = value) => html("tr", {}, html("th", { scope: "row" }, name || "(empty)"), mapCell([rows, mean, worst]), cells.map(mapCell));
  const heading = (name) => html("tr", { class: "group" }, html("th", { scope: "col" }, name), html("th", { scope: "col" }, "all"), bands.map((band) => html("th", { scope: "col" }, band)));
  const groups = columns.slice(0, -1).map(({ column, values }) => html("tbody", {}, heading(column), values.map((value) => line(value))));
  const along = columns.at(-1).values;
  const rows = along.reduce((sum, band) => sum + band.rows, 0);
  const overall = { rows, mean: along.reduce((sum, band) => sum + band.rows * band.mean, 0) / rows, worst: worst.length, along_axis: along.map((band) => [band.rows, band.mean, band.worst]) };
  const map = html("div", { class: "scroll", tabindex: 0 }, html("table", { class: "map" }, html("tbody", {}, heading(`${sizeAxis} →`), line(overall, "all rows")), groups));
  const hint = note(`The mean error in percent of the ${scoredRows(isStale)}, by each column's values and by ${sizeAxis}. A ● marks cells with some of the ${worst.length} worst rows, and counts them.`);
  return panel("map", "Where the error is", hint, map);
}

function worstPanel({ is_stale: isStale, errors: { worst } }) {
  const rows = cutTable(worst, [
    ["Error", ({ error }) => percent(error)],
    ["Measured (ms)", (row) => digits(row.measured_ms)],
    ["Predicted (ms)", (row) => digits(row.predicted_ms)],
    ["Configuration", ({ configuration }) => configuration, "long"],
    ["Row", ({ place }) => place, "long"],
  ]);
  return panel("worst", `The worst ${scoredRows(isStale)}`, rows);
}

function overTimePanel({ phases }) {
  const data = uPlot.join(phases.map(({ over_time: own }) => [own.map(({ step }) => step), own.map(({ bias }) => bias)]));
  const readout = (index) => {
    const parts = phases.flatMap(({ phase, over_time: stretches }) => stretches.filter(({ step }) => step === data[0][index]).map(({ bias, mean }) => `${phase}: typically ${percent(bias)} off, with a mean error of ${percent(mean)}`));
    return `Around step ${count(data[0][index])}, ${parts.join("; ")}`;
  };
  const series = [{}, ...phases.map(({ phase }, index) => line(phase, ["blue", "amber"][index], { points: { show: true, size: 4 } }))];
  const scales = { x: { time: false }, y: { range: (_, low, high) => [Math.min(low, 0) - 1, Math.max(high, 0) + 1] } };
  const plot = chart("Error over time", { series, scales, axes: [axis("Step of the log"), axis("Predicted less measured (%)")] }, readout);
  plot.show(data);
  return panel("time", "Error over time", note("The median of each stretch of held-out steps. Below 0 the engine was slower than predicted, and a drift means that it changed."), plot.element);
}

function breakdownPanel({ phases }) {
  const bar = (share) => html("span", { class: "bar", style: `--share: ${share}%` }, percent(share));
  const columns = phases.map(({ phase, breakdown }) => [phase, (index) => bar(breakdown[index][1]), "text"]);
  const rows = table([...phases[0].breakdown.keys()], [["Kernel group or term", (index) => phases[0].breakdown[index][0], "text"], ...columns]);
  return panel("breakdown", "What a step is made of", note("Mean shares of the held-out steps, as the model has them. With --config the terms are kernel groups."), rows);
}

function learningPanel({ learning_curve: curve }) {
  const ways = [["alone_random", "no donors, random", "faint"], ["alone_planned", "no donors, planned", "amber"], ["donors_random", "donors, random", "green"], ["donors_planned", "donors, planned", "blue"]];
  const readout = (index) => `From ${curve[index].rows} rows: ${ways.map(([field, name]) => `${name} ${percent(curve[index][field])}`).join("; ")}`;
  const series = [{}, ...ways.map(([, name, hue]) => line(name, hue, { points: { show: true } }))];
  const plot = chart("Error against rows measured", { series, scales: { x: logScale(10), y: logScale(10) }, axes: [logAxis("QueryRows measured"), logAxis("Mean error (%)")] }, readout);
  plot.show(["rows", ...ways.map(([field]) => field)].map((field) => curve.map((point) => point[field])), curve.length - 1);
  return panel("learning", "How many rows it needs", plot.element);
}
