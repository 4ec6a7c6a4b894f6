// The page of some steps: where does each one's time and memory go?

const TIME_HUES = {
  projections: "blue", prefill_attention: "amber", decode_attention: "red", mlp: "green", experts: "violet",
  collectives: "pink", output_head: "sky", small_kernels: "faint", draft: "ink", host: "rule",
};
const MEMORY_HUES = { dense_weights: "blue", expert_weights: "violet", cache: "red", recurrent_state: "amber" };

const spaced = (name) => name.replaceAll("_", " ");
const varies = (_, column) => DATA.steps.some(({ cells }) => cells[column] !== DATA.steps[0].cells[column]);
const pairs = (cells, isWanted) => DATA.columns.map((name, column) => `${name}=${cells[column]}`).filter(isWanted).join(" ");
const labelOf = ({ cells }) => pairs(cells, varies) || pairs(cells, () => true);
const answered = DATA.steps.filter(({ ms }) => known(ms));
const fits = ({ gb, limit }) => !known(limit) || gb <= limit;
const perGpu = ({ tokens_per_s, gpus }) => tokens_per_s / gpus;

/** One stacked bar for each step, all on one scale. `mark` gives the ends of a line that is drawn on a bar. */
function bars({ parts, hues, unit, mark, markClass, total }) {
  const longest = Math.max(...answered.map((step) => Math.max(mark(step)[1] ?? 0, Object.values(parts(step)).reduce((a, b) => a + b))));
  const share = (value) => `${(100 * value) / longest}%`;
  const used = Object.keys(hues).filter((name) => answered.some((step) => parts(step)[name] > 0));
  const line = (step) => {
    const piece = (name) => html("i", { style: `width: ${share(parts(step)[name] ?? 0)}; background: var(--${hues[name]})`, title: `${spaced(name)}: ${digits(parts(step)[name])} ${unit}` });
    const [from, to] = mark(step);
    const marker = known(to) && html("b", { class: markClass, style: `left: ${share(from)}; width: ${share(to - from)}` });
    return html("div", { class: "stack" }, html("span", {}, labelOf(step)), html("div", {}, used.map(piece), marker), total(step));
  };
  const key = (name) => html("span", {}, html("i", { class: "block", style: `color: var(--${hues[name]})` }), spaced(name));
  const numbers = table(answered, [["Step", labelOf, "long"], ...used.map((name) => [spaced(name), (step) => digits(parts(step)[name] || null)])]);
  return [html("div", { class: "legend" }, used.map(key)), answered.map(line), html("details", {}, html("summary", {}, `The numbers, in ${unit}`), numbers)];
}

function lead() {
  const possible = answered.filter(fits);
  const best = (score) => possible.reduce((a, b) => (score(b) > score(a) ? b : a));
  const shared = DATA.steps.length > 1 && pairs(DATA.steps[0].cells, (...cell) => !varies(...cell));
  const cut = DATA.total > DATA.steps.length && `These are the first ${DATA.steps.length} of ${count(DATA.total)} steps.`;
  let sentence = answered.length ? "No step fits in the memory that its engine has." : "No step has an answer.";
  if (possible.length) {
    const [fastest, thriftiest] = [best(({ ms }) => -ms), best(perGpu)];
    const time = `${digits(fastest.ms)} ms (${digits(fastest.low)} to ${digits(fastest.high)})`;
    const most = `The most tokens for each GPU come from ${labelOf(thriftiest)}: ${digits(perGpu(thriftiest))} a second.`;
    sentence = DATA.steps.length > 1 ? `Of those that fit, the fastest is ${labelOf(fastest)}, at ${time}. ${most}` : `This step takes ${time}.`;
  }
  return panel("answer", sentence, shared && note(`All have ${shared}.`), cut && note(cut));
}

startFrame();
byId("lead").append(lead());
const time = { parts: ({ time }) => time, hues: TIME_HUES, unit: "ms", mark: ({ low, high }) => [low, high], markClass: "interval", total: ({ ms }) => html("span", {}, `${digits(ms)} ms`) };
const gigabytes = (step) => html("span", { class: fits(step) ? "" : "alarm" }, `${digits(step.gb)} GB`, !fits(step) && ", too much");
const memory = { parts: ({ memory }) => memory, hues: MEMORY_HUES, unit: "GB", mark: ({ limit }) => [limit, limit], markClass: "limit", total: gigabytes };
const details = table(DATA.steps, [
  ["Step", labelOf, "long"],
  ["GPUs", ({ gpus }) => gpus],
  ["Tokens/s for each GPU", (step) => (known(step.ms) ? digits(perGpu(step)) : "")],
  ["Filled in", ({ filled_in }) => filled_in, "long"],
  ["Notes", ({ note }) => note, "long"],
]);
byId("chosen").append(html("div", {},
  answered.length > 0 && panel("time", "Where the time goes", note("The line under a bar is the interval of its total. For the host's part, the GPU waits for launches."), bars(time)),
  answered.length > 0 && panel("memory", "Where the memory goes, on the fullest GPU", note("The upright line is what the engine lets weights and cache take, at its defaults."), bars(memory)),
  panel("details", "What each answer rests on", details),
));
