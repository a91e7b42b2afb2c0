// The rows' boxes and buttons.

const rows = [...document.querySelectorAll("article")];
const byId = (id) => document.getElementById(id);
const boxes = (row) => [...row.querySelectorAll("textarea")];
const noteBox = (row) => row.querySelector("[name=note]");
const isEdited = (entry) => "question" in entry || "answer" in entry;
const isUnfinished = (entry) => entry.verdict === "edited" && [entry.question, entry.answer].includes("");

// `property` is "value" for what the boxes hold now, and "defaultValue" for what the dataset holds.
function textsOf(row, property) {
  const edited = boxes(row).filter((box) => box[property].trim() !== box.dataset.original.trim());
  return Object.fromEntries([...edited, noteBox(row)].map((box) => [box.name, box[property].trim()]));
}

function currentOf(row) {
  return shownEntry(row) ?? { verdict: row.dataset.checked, ...textsOf(row, "defaultValue") };
}

function choose(row, verdict) {
  const texts = textsOf(row, "value");
  remember(row, { verdict: verdict === "accepted" && isEdited(texts) ? "edited" : verdict, before: verdict, ...texts });
}

// Typing never lifts a rejection, and a note never changes the verdict.
function takeTyping(row) {
  const [current, texts] = [currentOf(row), textsOf(row, "value")];
  const hasChanged = (name) => texts[name] !== current[name];
  const isRewritten = hasChanged("question") || hasChanged("answer");
  if (!isRewritten && !hasChanged("note")) return;
  const before = current.verdict === "edited" ? (current.before ?? "accepted") : current.verdict;
  let verdict = current.verdict;
  if (isRewritten && verdict !== "rejected") verdict = isEdited(texts) ? "edited" : before;
  remember(row, { verdict, before, ...texts });
}

function fillBoxes(row) {
  const current = currentOf(row);
  for (const box of boxes(row)) box.value = current[box.name] ?? box.dataset.original;
  noteBox(row).value = current.note ?? "";
}

function inWords({ verdict, question, answer, note }) {
  const parts = Object.entries({ Question: question, Answer: answer, Note: note }).filter(([, text]) => text);
  return [`Applied before: ${verdict}.`, ...parts.map(([name, text]) => `${name}: ${text}`)].join(" ");
}

function show(row) {
  const current = currentOf(row);
  row.dataset.state = row.querySelector(".state").textContent = isUnfinished(current) ? "unfinished" : current.verdict;
  row.querySelector("[role=alert]").hidden = !isUnfinished(current);
  row.querySelector("[value=restore]").hidden = !isEdited(current);
  row.querySelector("[value=uncheck]").hidden = current.verdict === "unchecked";
  const others = appliedTo(row).filter((one) => !saysTheSame(one, current) && (one.verdict !== "unchecked" || one.note));
  row.querySelector(".others").textContent = [...new Set(others.map(inWords))].join("\n");
  row.querySelector(".others").hidden = !others.length;
}

function lineOf(row) {
  const entry = pendingEntry(row);
  if (!entry || isUnfinished(entry)) return "";
  const { checker, time, seen } = entry;
  return `${JSON.stringify({ key: row.dataset.key, ...contentOf(entry), checker, time, seen })}\n`;
}

function count() {
  const having = (state) => rows.filter((row) => row.dataset.state === state).length;
  const states = ["accepted", "edited", "rejected"].map((state) => `${having(state)} ${state}`);
  const checked = rows.length - having("unchecked") - having("unfinished");
  const unfinished = having("unfinished") ? `. ${having("unfinished")} unfinished` : "";
  byId("progress").textContent = `${checked} of ${rows.length} checked: ${states.join(", ")}${unfinished}`;
  byId("download").disabled = !rows.some(lineOf);
}

function filter() {
  const kind = byId("kind").value, state = byId("state").value;
  for (const row of rows) row.hidden = (kind && row.dataset.kind !== kind) || (state && row.dataset.state !== state);
}

function load(changed) {
  for (const row of changed) {
    fillBoxes(row);
    show(row);
  }
  count();
}

function goOnFrom(row) {
  const next = rows.slice(rows.indexOf(row) + 1).find((other) => !other.hidden);
  next?.querySelector("[value=accept]").focus({ preventScroll: true });
  next?.scrollIntoView();
}

function press(row, action) {
  if (action === "restore") {
    for (const box of boxes(row)) box.value = box.dataset.original;
    takeTyping(row);
  } else {
    choose(row, `${action}ed`);
  }
  show(row);
  count();
  if (["accept", "reject"].includes(action) && row.dataset.state !== "unfinished") goOnFrom(row);
}

for (const row of rows) {
  row.addEventListener("input", () => {
    takeTyping(row);
    show(row);
    count();
  });
  // A verdict brings the next row under the pointer and the focus. A double click or a held key would judge it unread.
  const buttons = row.querySelector(".buttons");
  buttons.addEventListener("click", ({ target, detail }) => target.value && detail < 2 && press(row, target.value));
  buttons.addEventListener("keydown", (event) => event.repeat && event.key !== "Tab" && event.preventDefault());
}
byId("kind").onchange = byId("state").onchange = filter;
byId("download").onclick = () => {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(rows.map(lineOf), { type: "application/jsonl" }));
  link.download = "verdicts.jsonl";
  link.click();
};
addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
storageIsReady.then(() => {
  // This hears of a row that another tab has changed. Listening opens the storage, so it must wait as reading does.
  addEventListener("storage", ({ key }) => load(rows.filter((row) => !key || key === STORAGE_PREFIX + row.dataset.key)));
  load(rows);
});
