// The page of a comparison: what got slower?

const FINDINGS_OPEN = 8;

function findingsPanel() {
  const item = ({ place, finding }) => html("li", { class: finding.kind }, html("strong", {}, finding.headline), DATA.entries.length > 1 && ` (${place})`, note(finding.details));
  const [first, rest] = [DATA.findings.slice(0, FINDINGS_OPEN), DATA.findings.slice(FINDINGS_OPEN)];
  const more = rest.length > 0 && html("details", {}, html("summary", {}, `These are ${first.length} of ${DATA.findings.length}. Show the others`), html("ul", { class: "findings" }, rest.map(item)));
  const alone = ["first", "second"].flatMap((side, index) => DATA.alone[index].map((name) => `Only in the ${side}: ${name}`));
  return panel("findings", DATA.verdict, html("ul", { class: "findings" }, first.map(item)), more, alone.length > 0 && bullets(alone));
}

function pairsPanel({ series }) {
  const points = series.flatMap(({ points }, seriesIndex) => points.map(([first, second, shape, kernel, interval]) => ({ first, second, shape, kernel, interval, seriesIndex })));
  points.sort((a, b) => a.first - b.first);
  const ratios = series.map((_, seriesIndex) => points.map((point) => (point.seriesIndex === seriesIndex ? point.second / point.first : null)));
  const readout = (index) => {
    const { first, second, shape, kernel, interval } = points[index];
    const predicted = interval && `; one side is predicted, and the ratio is ${interval.map((end) => end.toFixed(2)).join(" to ")}`;
    return html("span", {}, html("strong", {}, `${digits(first)} ms, then ${digits(second)} ms`), ` at ${shape} ${kernel}`.trimEnd(), predicted);
  };
  const marks = series.map(({ name, pairs }, index) => (index ? dots(name, SERIES[(index - 1) % SERIES.length], 5, "b0") : dots(pairs > 0 && name, "faint", 4, "90")));
  const options = {
    series: [{}, ...marks, line("", "ink", { width: 1, dash: [4, 4] })],
    scales: { x: logScale(10), y: logScale(10) },
    axes: [logAxis("The first's latency (ms)"), logAxis("Second over first", (ratio) => `${Number(ratio.toPrecision(3))}×`)],
  };
  const plot = chart("Each pair's ratio against its latency", options, readout, true);
  const worst = points.reduce((best, point, index) => (point.second / point.first > points[best].second / points[best].first ? index : best), 0);
  plot.show([points.map(({ first }) => first), ...ratios, points.map(() => 1)], worst);
  const total = series.reduce((sum, { pairs }) => sum + pairs, 0);
  const sample = total > points.length ? ` It shows ${count(points.length)} of the ${count(total)} pairs, with more of those in small findings.` : "";
  return panel("pairs", "The pairs", note(`Above the dashed line the second is slower.${sample}`), plot.element);
}

function draw(entry, block) {
  const hasPairs = block.series.some(({ pairs }) => pairs > 0);
  const groups = table(block.groups, [
    ["Pairs with", ({ name }) => name, "long"],
    ["The second is", ({ words }) => words],
    ["Pairs", ({ summary }) => count(summary.configurations)],
    ["Faster in", ({ summary }) => count(summary.second_faster)],
    ["Tied in", ({ summary }) => count(summary.within_noise)],
    ["Slower in", ({ summary }) => count(summary.first_faster)],
  ]);
  const ties = note(`Geometric means. Differences under ${percent(100 * (block.noise_factor - 1))} count as ties.`);
  return [
    html("h2", {}, entry.name),
    note(`First: ${block.ids[0]} · second: ${block.ids[1]} · ${entry.verdict}`),
    hasPairs && [pairsPanel(block), panel("groups", "By category", ties, groups)],
    block.differences.length > 0 && panel("differences", "What else differs", bullets(block.differences)),
  ];
}

byId("lead").append(findingsPanel());
startPage({ describe: ({ name, verdict }) => [html("strong", {}, name), html("span", {}, verdict)], draw });
