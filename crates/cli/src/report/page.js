// What all pages share: elements, numbers, the theme, and the list from which one entry is chosen.

const byId = (id) => document.getElementById(id);
const parsed = (id) => JSON.parse(byId(id).textContent);
const DATA = parsed("data");
const [FIRST_ROWS, MORE_ROWS] = [8, 200];

/** Text always becomes a text node, so nothing from a table is ever parsed as markup. */
function html(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

const note = (text) => html("p", { class: "note" }, text);
const panel = (id, title, ...children) => html("section", { id }, html("h3", {}, title), children);
const bullets = (items) => html("ul", {}, items.map((item) => html("li", {}, item)));
const known = (value) => value !== null && value !== undefined;
const percent = (value) => (known(value) ? `${value.toFixed(1)}%` : "–");
const count = (value) => value.toLocaleString("en");
const digits = (value) => (!known(value) ? "–" : value >= 1e4 ? value.toFixed(0) : value.toPrecision(4));

/** Each column is a heading, a function of a row, and perhaps a class. */
function table(rows, columns) {
  const headings = columns.map(([name, , kind = ""]) => html("th", { scope: "col", class: kind }, name));
  const line = (row) => html("tr", {}, columns.map(([, cell, kind = ""]) => html("td", { class: kind }, cell(row))));
  return html("div", { class: "scroll", tabindex: 0 }, html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, rows.map(line))));
}

/** A table of the first rows, which says how many there are, and has a button for the rest. */
function cutTable(rows, columns) {
  const place = html("div", {});
  const show = (most) => {
    const button = html("button", { type: "button" }, "Show more");
    button.addEventListener("click", () => show(most + MORE_ROWS));
    const cut = rows.length > most && html("p", { class: "note cut" }, `These are ${count(most)} of ${count(rows.length)}. `, button);
    place.replaceChildren(html("div", {}, table(rows.slice(0, most), columns), cut));
  };
  show(FIRST_ROWS);
  return place;
}

/** What a reader typed into a search box, as words. Case and commas don't matter, so 131,072 finds 131072. */
function searchWords(input) {
  const text = input.value.toLowerCase().replace(/(\d),(?=\d{3}(?!\d))/g, "$1").replace(/\s*=\s*/g, "=");
  return text.split(/[\s,]+/).filter(Boolean);
}

/** A labelled menu. `onChange` gets the index of the chosen value. */
function menu(label, values, onChange) {
  const select = html("select", { name: label }, values.map((value, index) => html("option", { value: index }, value || "(empty)")));
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return { select, element: html("label", {}, html("span", {}, label), select) };
}

// The URL's fragment holds the reader's choices, so that a link leads to the same view.
const choices = () => new URLSearchParams(location.hash.slice(1));

function remember(name, value) {
  const all = choices();
  all.set(name, value);
  history.replaceState(null, "", `#${all}`);
}

/** The command that made the page, and the theme. */
function startFrame() {
  byId("command").textContent = DATA.command;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const set = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    dispatchEvent(new Event("theme"));
  };
  set(system.matches);
  system.addEventListener("change", () => set(system.matches));
  byId("theme").addEventListener("click", () => set(document.documentElement.dataset.theme === "light"));
}

/** `describe` gives an entry's line, and `draw` its panels from its own block. Each order is a name and a sort key. */
function startPage({ describe, draw, orders = [] }) {
  startFrame();
  if (DATA.messages.length) {
    const title = html("summary", {}, `Left out, or to know about (${DATA.messages.length})`);
    byId("lead").append(html("details", { id: "messages", class: "warning", ...(DATA.messages.length <= 6 && { open: "" }) }, title, bullets(DATA.messages)));
  }
  const links = DATA.entries.map((entry, index) => ({ entry, index, link: html("a", { class: "entry", href: `#entry=${index}` }, describe(entry)) }));
  let key = ({ index }) => index;
  const list = () => {
    const words = searchWords(byId("filter"));
    const shown = links.filter(({ link }) => words.every((word) => link.textContent.toLowerCase().includes(word)));
    byId("entries").replaceChildren(...shown.sort((a, b) => key(a) - key(b)).map(({ link }) => link));
    byId("count").textContent = shown.length ? `${shown.length} of ${links.length}. Choose one to see it below.` : `Nothing matches, of ${links.length}.`;
  };
  const show = () => {
    const chosen = links[Number(choices().get("entry"))] ?? links[0];
    dispatchEvent(new Event("leave"));
    byId("chosen").replaceChildren(html("div", {}, chosen ? draw(chosen.entry, parsed(`data-${chosen.index}`)) : []));
    for (const section of links) section.link.setAttribute("aria-current", section === chosen);
    return chosen;
  };
  const sort = (index) => {
    key = index ? ({ entry }) => orders[index - 1][1](entry) : ({ index }) => index;
    list();
  };
  if (orders.length) byId("count").before(menu("Order", ["as given", ...orders.map(([name]) => name)], sort).element);
  byId("list").hidden = links.length < 2;
  byId("filter").addEventListener("input", list);
  addEventListener("hashchange", show);
  list();
  byId("entries").scrollTop = show()?.link.offsetTop ?? 0;
}
