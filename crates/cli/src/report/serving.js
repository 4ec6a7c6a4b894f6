// The page of some loads: how many GPUs, in which layout, and what do the users see?

const lengths = ({ isl, osl }) => `prompts of ${count(isl)} tokens and outputs of ${count(osl)}`;
const differs = (_, column) => DATA.rows.some(({ asked }) => asked[column] !== DATA.rows[0].asked[column]);
const range = (low, high) => (known(low) ? `${digits(low)} to ${known(high) ? digits(high) : "no limit"}` : "");

function answerPanel(chart, index) {
  const targets = [DATA.max_ttft && `the first token in ${count(DATA.max_ttft)} ms`, DATA.max_tpot && `each later one in ${count(DATA.max_tpot)} ms`].filter(Boolean);
  const asked = `This is for ${lengths(chart)}${targets.length ? `, with ${targets.join(" and ")} on average` : ""}. The ranges in brackets are the prediction's intervals.`;
  const legend = [
    "Each line is one layout, from one user on the right to many on the left. Its band is the interval, and a ring is an answer from the table.",
    DATA.max_ttft && "Hollow dots miss the target for the first token.",
    "replicas" in DATA.rows[0] && "A ring may lie below its line's best dot, as whole replicas leave room to spare.",
    chart.runs.length > 0 && "Diamonds are measured runs of like lengths.",
    chart.total_curves > chart.curves.length && `These are the first ${chart.curves.length} of ${chart.total_curves} layouts.`,
  ];
  return [
    panel(`answer-${index}`, chart.sentence, note(asked)),
    chart.curves.length > 0 && panel(`chart-${index}`, "More users give more throughput, and each of them less speed", note(legend.filter(Boolean).join(" ")), frontier(chart)),
  ];
}

function rowsPanel() {
  const asked = DATA.columns.map((name, column) => [name, ({ asked }) => asked[column]]).filter((...column) => DATA.rows.length < 2 || differs(...column));
  const hasReplicas = "replicas" in DATA.rows[0];
  const columns = [
    ...asked,
    ...DATA.chosen.map((name) => [name, (row) => row[name]]),
    ...(hasReplicas ? [["Replicas", ({ replicas }) => replicas]] : []),
    ["GPUs", ({ gpus, gpus_low, gpus_high }) => [gpus, known(gpus_low) && ` (${gpus_low} ${known(gpus_high) ? `to ${gpus_high}` : "or more"})`]],
    ["First token, ms", (row) => digits(row.predicted_ttft_ms)],
    ["within", (row) => range(row.ttft_low, row.ttft_high)],
    ["Later tokens, ms", (row) => digits(row.predicted_tpot_ms)],
    ["within", (row) => range(row.tpot_low, row.tpot_high)],
    ["Tokens/s for each GPU", (row) => digits(row.tokens_per_s_per_gpu)],
    ["Rests on", ({ basis }) => basis.replace("_", " "), "text"],
    ...(DATA.rows.some(({ note }) => note) ? [["Notes", ({ note }) => note, "long"]] : []),
  ];
  const cut = DATA.total_rows > DATA.rows.length && note(`The page has the first ${count(DATA.rows.length)} of ${count(DATA.total_rows)} rows.`);
  const filledIn = [...new Set(DATA.rows.flatMap(({ filled_in }) => filled_in.split("; ")).filter(Boolean))];
  return panel("rows", DATA.is_search ? "The layouts, best first" : "The loads", cutTable(DATA.rows, columns), cut, filledIn.length > 0 && note(`Filled in: ${filledIn.join(", ")}.`));
}

function runsPanel() {
  const both = (name, label) => [[`${label}, ms`, (run) => digits(run[name][0])], ["predicted without it", (run) => digits(run[name][1])]];
  const place = ({ place, is_outlier }) => [place, is_outlier && html("span", { class: "alarm" }, " (far off, so it counts for little)")];
  const columns = [["Run", place, "long"], ["Layout", ({ name }) => name, "text"], ["Load", ({ load }) => load, "text"], ...both("ttft", "First token"), ...both("tpot", "Later tokens")];
  return panel("runs", "The measured runs", DATA.about_runs.map((sentence) => html("p", {}, sentence)), cutTable(DATA.runs, columns));
}

startFrame();
const moreCharts = DATA.total_charts > DATA.charts.length && note(`These are the first ${DATA.charts.length} of ${DATA.total_charts} pairs of lengths.`);
byId("lead").append(html("div", {}, DATA.charts.map(answerPanel), moreCharts, DATA.rows.length > 0 && rowsPanel(), DATA.runs.length > 0 && runsPanel()));
