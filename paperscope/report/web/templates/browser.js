// The list of questions, with its filters.

const QUESTIONS_AT_ONCE = 100;
const EXCERPT_CHARACTERS = 300;
let matching = [];
let listedFor = null;

// Every question of either system, with both outcomes. Replies are loaded only for a search.
async function questionsOf(systems, needsReplies) {
  const found = new Map();
  for (const [at, system] of systems.entries()) {
    for (const scoring of system.tasks) {
      const kinds = needsReplies ? ["outcomes", "questions", "replies"] : ["outcomes", "questions"];
      const [outcomes, texts, replies] = await Promise.all(kinds.map((kind) => loadList(kind, scoring)));
      for (const id of [...outcomes.keys()].sort(inNaturalOrder)) {
        const key = questionKey(scoring.task, id);
        if (!found.has(key)) found.set(key, { key, id, task: scoring.task, a: outcomeOf(), b: outcomeOf(), replies: "" });
        const question = found.get(key);
        if (texts.has(id)) [question.text, question.subtask] = texts.get(id);
        question["ab"[at]] = outcomeOf(outcomes.get(id));
        question.replies += replies?.get(id) ?? "";
      }
    }
  }
  return found;
}

// Offers the filters that would find something, with their counts, and applies the chosen one.
function narrowed(questions, name, filters, chosen) {
  const counted = filters.map((filter) => ({ ...filter, count: questions.filter(filter.test).length }));
  const offered = counted.filter(({ count, value, isAlwaysOffered }) => count || isAlwaysOffered || value === chosen);
  offer(byId(name), [["", "All"], ...offered.map(({ value, name, count }) => [value, `${name} (${count})`])], chosen);
  return chosen ? questions.filter(filters.find(({ value }) => value === chosen).test) : questions;
}

function filtered(questions, address, outcomes) {
  for (const name of ["task", "subtask"]) {
    const values = new Set([...questions.map((question) => question[name]), address[name]].filter(Boolean));
    const filters = [...values].map((value) => ({ value, name: value, test: (question) => question[name] === value }));
    questions = narrowed(questions, name, filters, address[name]);
  }
  const words = address.words.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = ({ id, text = "", replies }) => {
    const searched = `${id} ${text}`.toLowerCase();
    return words.every((word) => searched.includes(word) || replies.includes(word));
  };
  return narrowed(words.length ? questions.filter(hasWords) : questions, "outcome", outcomes, address.outcome);
}

function chosenSystems(board) {
  const address = readAddress();
  const [a, b] = [address.a, address.b].map((key) => board.systems.find((system) => system.key === key));
  if ((address.a && !a) || (address.b && !b)) notify("The chosen system is not on this board.");
  const systems = present([a ?? board.systems[0], b]);
  const choices = board.systems.map(({ key, name }) => [key, name]);
  offer(byId("a"), choices, systems[0].key);
  offer(byId("b"), [["", "None. Choose one to compare"], ...choices], b?.key ?? "");
  pin({ a: systems[0].key, b: b?.key });
  return systems;
}

async function drawBrowser(board, isCurrent) {
  const systems = chosenSystems(board);
  const outcomes = outcomeFilters(systems.length > 1);
  if (!outcomes.some(({ value }) => value === readAddress().outcome)) pin({ outcome: "" });
  const address = readAddress();
  if (byId("words").value !== address.words) byId("words").value = address.words;

  const questions = await questionsOf(systems, address.words.trim());
  if (!isCurrent()) return;
  matching = filtered([...questions.values()], address, outcomes);
  const isListed = (key) => matching.some((question) => question.key === key);
  const staysOpen = address.q && (!mustRefilter || isListed(address.q) || !matching.length);
  const key = staysOpen ? address.q : matching[0]?.key;
  mustRefilter = false;
  pin({ q: key });
  byId("count").textContent = `${matching.length} of ${questions.size} questions`;
  drawList(key);

  const question = questions.get(key) ?? (key && (await questionOfAnother(board, key)));
  if (!isCurrent()) return;
  if (!question) return drawNoQuestion(key ? "No system on this board has the question in the address." : "No question to show.");
  await drawQuestion(board, systems, { ...question, isFilteredOut: questions.has(key) && !isListed(key) }, isCurrent);
}

// One that the chosen systems did not run stays open, with the other systems' outcomes.
async function questionOfAnother(board, key) {
  for (const scoring of present(board.systems.map((system) => scoringFor(system, key)))) {
    const id = idWithin(scoring, key);
    const [text, subtask] = (await loadList("questions", scoring)).get(id) ?? [];
    if (text !== undefined) return { key, id, task: scoring.task, text, subtask, a: outcomeOf(), b: outcomeOf() };
  }
}

function drawList(openKey, atLeast = 0) {
  const list = byId("questions");
  const isSameList = listedFor === addressWith({ q: "" });
  const hasMoved = !isSameList || list.querySelector("[aria-current]")?.parentElement.dataset.key !== openKey;
  const hadFocus = list.contains(document.activeElement);
  const openAt = matching.findIndex(({ key }) => key === openKey);
  const length = Math.max(QUESTIONS_AT_ONCE, atLeast, openAt + 2, isSameList ? list.children.length : 0);
  const items = matching.slice(0, length).map(listItem);
  items[openAt]?.firstChild.setAttribute("aria-current", "true");
  patch(list, element("ol", "", items));
  listedFor = addressWith({ q: "" });
  byId("more").hidden = length >= matching.length;
  const open = list.children[openAt]?.firstChild;
  if (hadFocus && hasMoved) open?.focus({ preventScroll: true });
  if (hasMoved) keepInView(open, byId("list"));
}

// Scrolls the list alone. `scrollIntoView` would move the page too.
function keepInView(item, list) {
  if (!item) return list.scrollTo(0, 0);
  const [own, room] = [item, list].map((node) => node.getBoundingClientRect());
  list.scrollTop += Math.min(0, own.top - room.top) + Math.max(0, own.bottom - room.bottom);
}

function listItem({ key, id, text, a, b }) {
  const badges = readAddress().b ? [badge(a, "A"), badge(b, "B")] : badge(a);
  const excerpt = element("span", "excerpt", (text ?? id).slice(0, EXCERPT_CHARACTERS));
  const item = linkChanging({ q: key }, element("span", "badges", badges), excerpt);
  const row = element("li", "", item);
  row.dataset.key = key;
  return row;
}

// Left and right work anywhere. Up and down are left to scroll an answer that has been clicked.
function moveWithKey(event) {
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  const isModified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  const scrolls = ["ArrowUp", "ArrowDown"].includes(event.key) && event.target.closest("#detail");
  if (!step || isModified || scrolls || byId("browser").hidden || event.target.closest("input, select, dialog")) return;
  event.preventDefault();
  const openKey = readAddress().q;
  const next = matching[matching.findIndex(({ key }) => key === openKey) + step];
  if (next) go({ q: next.key }, { replace: true });
}

for (const name of ["a", "b"]) byId(name).addEventListener("change", ({ target }) => go({ [name]: target.value }));
for (const name of ["subtask", "outcome"]) {
  byId(name).addEventListener("change", ({ target }) => go({ [name]: target.value }, { refilter: true }));
}
byId("task").addEventListener("change", ({ target }) => go({ task: target.value, subtask: "" }, { refilter: true }));
byId("words").addEventListener("input", ({ target }) => {
  go({ words: target.value }, { replace: Boolean(readAddress().words), refilter: true });
});
byId("more").addEventListener("click", () => drawList(readAddress().q, byId("questions").children.length + QUESTIONS_AT_ONCE));
addEventListener("keydown", moveWithKey);
