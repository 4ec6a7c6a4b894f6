// The page of an evaluation: can this model be trusted at the reader's size?

const heldOut = ({ splits }) => splits.filter(({ split }) => split !== "in_training");
const titleOf = ({ op, device, source }) => `${op} on ${device}${source && `, ${source}`}`;

function describe(entry) {
  const name = html("span", {}, html("strong", {}, titleOf(entry)), html("small", {}, entry.tables.join(", ")), html("small", {}, entry.model_id));
  return [name, html("span", { class: entry.is_stale ? "alarm" : "" }, entry.verdict[0])];
}

function draw(entry, { scores, curves }) {
  const facts = [
    scores.model_id,
    `${count(scores.rows)} rows of ${scores.tables.join(", ")}`,
    known(scores.rows_in_training_data) && `${count(scores.rows_in_training_data)} of them in the training data`,
    known(scores.noise) && `repeats differ by ${percent(scores.noise)}`,
  ];
  const verdict = panel("verdict", scores.is_stale ? "Do not trust this model" : "How far to trust it", bullets(scores.verdict));
  verdict.classList.toggle("warning", scores.is_stale);
  const [targets, hasErrors] = [(scores.targets ?? []).map(targetPanel), scores.errors.worst.length > 0];
  return [
    html("h2", {}, titleOf(entry)),
    note(facts.filter(Boolean).join(" · ")),
    scores.is_stale ? [verdict, targets] : [targets, verdict],
    curves.curves.length > 0 && curvePanel(scores, curves),
    splitsPanel(scores),
    scores.phases && [overTimePanel(scores), breakdownPanel(scores)],
    scores.distances_by_size.length > 0 && distancePanel(scores),
    hasErrors && [mapPanel(scores), worstPanel(scores)],
    scores.learning_curve && learningPanel(scores),
  ];
}

startPage({
  describe,
  draw,
  orders: [
    ["largest error first", (entry) => (entry.is_stale ? -1e9 : -Math.max(0, ...heldOut(entry).map(({ mean }) => mean)))],
    ["lowest coverage first", (entry) => (entry.is_stale ? -1 : Math.min(100, ...heldOut(entry).map(({ coverage }) => coverage)))],
  ],
});
