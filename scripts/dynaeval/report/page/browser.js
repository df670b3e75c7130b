// The tabs, sortable tables and the item browser. Only the chunks of the items in view are loaded.

const PAGE = 10, KEPT_CHUNKS = 24, CUT_OFF = "cut off";
const OUTCOME_NAMES = { partial: "mask scored", ungraded: "written answer", unparsed: "unreadable" };
const byId = (id) => document.getElementById(id);
const chunks = new Map();
let matches = [], page = 0, latestRender = 0;

function loaded(json) {
  document.currentScript.content = JSON.parse(json);
}

function chunk(folder, row) {
  const file = `report/${folder.map(encodeURIComponent).join("/")}/${Math.floor(row / index.chunk)}.js`;
  const load = (resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: file });
    script.onload = script.onerror = () => {
      script.remove();
      if (script.content) resolve(script.content);
      else reject(new Error(`Cannot load ${file}. Keep the folder "report" beside this page.`));
    };
    document.head.append(script);
  };
  if (!chunks.has(file)) chunks.set(file, new Promise(load));
  if (chunks.size > KEPT_CHUNKS) chunks.delete(chunks.keys().next().value);
  return chunks.get(file);
}

// An outcome, with "cut off" if the reply was; nothing if the model did not do the task.
function outcomesOf(code) {
  const outcome = index.outcomes[code.toLowerCase().charCodeAt(0) - "a".charCodeAt(0)];
  return !outcome ? [] : code < "a" ? [outcome, CUT_OFF] : [outcome];
}

function verdictText([, grades, reasons, raw]) {
  if (!grades) return `No valid grades. It wrote:\n${raw}`;
  const lines = Object.entries(grades).map(([code, grade]) => `${code} ${grade}  ${reasons[code] ?? ""}`);
  return [...lines, raw].join("\n").trim();
}

async function card(dataset, model, { row, subset, outcomes }) {
  const [shared, answers] = await Promise.all([chunk(["items", dataset], row), chunk(["answers", model, dataset], row)]);
  const item = shared.items[row % index.chunk], answer = answers[row % index.chunk];
  const list = element("dl", "");
  const add = (name, className, ...content) => list.append(element("dt", "", name), element("dd", className, ...content));
  const say = (name, text, className = "") => text && add(name, `text ${className}`, text);
  const number = (value) => (value === null ? "none" : String(+value.toFixed(3)));

  for (const [name, pictures] of await strips(item, answer, shared.thumbnails)) {
    if (pictures.length) add(name, "strip", ...pictures);
  }
  const options = (item.options ?? []).map((option, place) => `${String.fromCharCode(65 + place)}. ${option}`);
  // Saved predictions do not say how they were asked.
  say(answer.prompt ? "Prompt" : "Question", answer.prompt || [item.question, ...options].join("\n"));
  say("Reply", answer.text, "reply");
  if (answer.text === undefined) say("Reply", "(there is none)");
  else if (answer.refused) say("Status", "refused");
  else if (!answer.text && !item.layers) say("Reply", "(empty)");
  if (Array.isArray(answer.read)) say("Read", answer.read.map(number).join(", "));
  else if (item.options) say("Read", answer.read ? [...answer.read].join(", ") : "(no option)");
  say("Truth", item.truth);
  for (const verdict of answer.verdicts ?? []) say(`Judge ${verdict[0]}`, verdictText(verdict));
  say("Scores", Object.entries(answer.values).map(([name, value]) => `${name} ${number(value)}`).join("  ·  "));
  const badges = outcomes.map((outcome) => element("span", `badge ${outcome}`, OUTCOME_NAMES[outcome] ?? outcome));
  return element("article", "", element("h3", "", ...badges, subset, element("small", "", item.id)), list);
}

async function showPage() {
  const render = ++latestRender, first = page * PAGE, shown = matches.slice(first, first + PAGE);
  byId("count").value = shown.length ? `${first + 1} to ${first + shown.length} of ${matches.length}` : "no items";
  byId("previous").disabled = !page;
  byId("next").disabled = first + PAGE >= matches.length;
  byId("cards").setAttribute("aria-busy", true);
  const loading = shown.map((match) => card(byId("dataset").value, byId("model").value, match));
  const cards = await Promise.all(loading).catch((error) => [element("p", "hint", error.message)]);
  if (render !== latestRender) return;
  byId("cards").replaceChildren(...cards);
  byId("cards").setAttribute("aria-busy", false);
  scrollTo(0, 0);
}

// Fills a menu from [value, text], keeps its choice if that is still there, and gives the choice.
function fillMenu(id, options) {
  const menu = byId(id), before = menu.value;
  menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  if (options.some(([value]) => value === before)) menu.value = before;
  return menu.value;
}

// Fills a filter's menu with counts, and keeps the matches that pass it.
function narrow(id, namesOf, order, titles = {}) {
  const counts = new Map(order.map((name) => [name, 0]));
  for (const match of matches) for (const name of namesOf(match)) counts.set(name, counts.get(name) + 1);
  const title = (name) => (Object.hasOwn(titles, name) ? titles[name] : name);
  const options = [...counts].filter(([, count]) => count).map(([name, count]) => [name, `${title(name)} (${count})`]);
  const chosen = fillMenu(id, [["", `all (${matches.length})`], ...options]);
  if (chosen) matches = matches.filter((match) => namesOf(match).includes(chosen));
}

function filter() {
  const name = fillMenu("dataset", index.datasets.map(({ name }) => [name, name]));
  const dataset = index.datasets.find((candidate) => candidate.name === name);
  const model = fillMenu("model", dataset.models.map(([name]) => [name, name]));
  const [, codes, remarks] = dataset.models.find(([name]) => name === model) ?? [];
  byId("remarks").textContent = remarks ?? "";
  matches = (codes ? dataset.subsets : [])
    .flatMap(([subset, members]) => members.map((row) => ({ row, subset, outcomes: outcomesOf(codes[row]) })))
    .filter((match) => match.outcomes.length);
  narrow("subset", (match) => [match.subset], dataset.subsets.map(([subset]) => subset));
  narrow("outcome", (match) => match.outcomes, [...index.outcomes, CUT_OFF], OUTCOME_NAMES);
  page = 0;
  showPage();
}

// Blanks stay last, and the baselines stay below.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], sign = heading.ariaSort === "descending" ? 1 : -1;
  const value = (row) => sign * row.cells[heading.cellIndex].dataset.value;
  const byName = (a, b) => -sign * a.cells[0].textContent.localeCompare(b.cells[0].textContent);
  const byValue = (a, b) => isNaN(value(a)) - isNaN(value(b)) || value(a) - value(b) || 0;
  body.append(...[...body.rows].sort(heading.cellIndex ? byValue : byName));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function showTab() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    byId(link.hash.slice(1)).hidden = link !== current;
  }
  if (current.hash === "#items" && !latestRender) filter();
  scrollTo(0, 0);
}

for (const menu of document.querySelectorAll("select")) menu.onchange = filter;
for (const button of document.querySelectorAll("th button")) button.onclick = () => sortBy(button.parentElement);
byId("previous").onclick = () => (page--, showPage());
byId("next").onclick = () => (page++, showPage());
addEventListener("hashchange", showTab);
showTab();
