// One question: every system's outcome on it, and one or two systems' answers.

const SYSTEMS_SHOWN_AT_ONCE = 8;
let shownQuestion = null;
const shownParts = new Map();

// A part of the open question is made once, so what the reader has unfolded stays so while runs go on.
function once(name, make) {
  const key = JSON.stringify(name);
  if (!shownParts.has(key)) shownParts.set(key, make());
  return shownParts.get(key);
}

function frame(name, className, ...children) {
  const node = once([className, name], () => element("div", className));
  fill(node, children);
  return node;
}

function answerOf(scoring, id) {
  return scoring && load("answer", scoring.run, scoring.scorer, id);
}

// If the chosen systems did not run the question, another's run has its text and its gold.
async function describedByAnother(board, { key, id }) {
  for (const system of board.systems) {
    const answer = await answerOf(scoringFor(system, key), id);
    if (answer?.gold) return answer;
  }
}

async function drawQuestion(board, systems, question, isCurrent) {
  const detail = byId("detail");
  const isAnother = question.key !== shownQuestion;
  if (isAnother) detail.ariaBusy = "true";
  const scorings = systems.map((system) => scoringFor(system, question.key));
  const answers = await Promise.all(scorings.map((scoring) => answerOf(scoring, question.id)));
  const described =
    answers.find((answer) => answer?.gold) ?? answers.find((answer) => answer?.attempts.length) ?? (await describedByAnother(board, question));
  if (!isCurrent()) return;
  if (isAnother) shownParts.clear();
  shownQuestion = question.key;
  const text = described?.question ?? { source: question.text ?? "No run has its text yet." };
  const sides = systems.map((system, at) => answerPane("AB"[at], system, scorings[at], question, answers[at]));
  fill(
    detail,
    question.isFilteredOut && element("p", "warning", "The filters leave this question out of the list."),
    element("small", "", [question.task, question.subtask, question.id].filter(Boolean).join(" · ")),
    keptText("", "Question", text, "question", { exact: true }),
    keptText("", "Gold", described?.gold, "gold", { exact: true }),
    once("everyone", () => element("div", "everyone")),
    frame("", "sides", sides),
  );
  detail.ariaBusy = null;
  if (isAnother && detail.getBoundingClientRect().top < 0) detail.scrollIntoView();
  await drawEveryone(board, systems, question.key, isCurrent);
}

function keptText(owner, title, text, className, options) {
  return text && once([owner, className, text], () => textView(title, text, className, options));
}

function drawNoQuestion(why) {
  shownQuestion = null;
  byId("detail").ariaBusy = null;
  fill(byId("detail"), element("p", "warning", why));
}

async function drawEveryone(board, shown, key, isCurrent) {
  const having = board.systems.filter((system) => scoringFor(system, key));
  const outcomes = await Promise.all(
    having.map(async (system) => {
      const scoring = scoringFor(system, key);
      return outcomeOf((await loadList("outcomes", scoring)).get(idWithin(scoring, key)));
    }),
  );
  if (!isCurrent()) return;
  const rows = having.map((system, at) => {
    const side = "AB"[shown.findIndex((own) => own.key === system.key)];
    const action = side ? element("span", "side", side) : linkChanging({ b: system.key }, "Compare");
    return element("li", "", badge(outcomes[at]), element("span", "", system.name), action);
  });
  const counts = Object.keys(OUTCOMES).map((word) => [word, outcomes.filter((own) => own.word === word).length]);
  const tally = counts.filter(([, count]) => count).map(([word, count]) => `${count} ${OUTCOMES[word].toLowerCase()}`);
  const summary = element("summary", "", element("h3", "", "Every system"), " ", tally.join(", "));
  const details = element("details", "", summary, element("ul", "", rows));
  const place = document.querySelector(".everyone");
  details.open = place.firstChild?.open ?? having.length <= SYSTEMS_SHOWN_AT_ONCE;
  patch(place, element("div", "", having.length > 1 && details));
}

function answerPane(side, system, scoring, question, answer) {
  const attempts = answer?.attempts ?? [];
  const { word } = question[side.toLowerCase()];
  const lack = word === "absent" ? "This system did not run this question." : "This run has not answered this question.";
  let traces;
  const loadTraces = () => (traces ??= load("trace", scoring.run, question.id));
  return frame(
    side, "answer",
    element("h2", "", element("span", "side", side), element("span", "", system.name)),
    scoring?.note && element("p", "warning", scoring.note),
    !attempts.length && element("p", "", lack),
    attempts.map((attempt) => attemptView([side, scoring.run, attempt.rollout], attempt, attempts.length > 1, loadTraces)),
  );
}

function attemptView(name, attempt, hasRollouts, loadTraces) {
  const { outcome, score, overridden } = attempt;
  const trace = once([name, "trace", attempt.finished], () => {
    const steps = element("div", "trace");
    loadTraces().then(
      (byRollout) => fill(steps, traceView(byRollout[attempt.rollout])),
      (error) => fill(steps, element("p", "error", error.message)),
    );
    return steps;
  });
  const reasons = attempt.reasons.map((reason) => element("li", "", sentenceView(reason)));
  const view = frame(
    name, "attempt",
    hasRollouts && element("h3", "", `Rollout ${attempt.rollout + 1}`),
    element("p", "verdict", badge({ word: outcome, score, overridden }), element("small", "", attempt.facts.join(" · "))),
    once([name, attempt.reasons], () => element("ul", outcome === "failed" ? "reasons error" : "reasons", reasons)),
    attempt.judge.map((reply, at) => keptText([name, at], "The judge's reasoning", reply, "judge")),
    keptText(name, "Answer", attempt.answer, "given", { exact: true }),
    keptText(name, "Whole reply", attempt.reply, "reply"),
    sourcesView(attempt),
    trace,
  );
  view.onclick = ({ target }) => {
    if (target.matches(".body button")) openCitation(attempt.citations[target.value]);
  };
  return view;
}

function sourcesView({ sources, unknown_sources: unknown }) {
  const sight = (status) => element("span", `badge ${{ seen: "right", "never seen": "wrong" }[status] ?? "partly"}`, status);
  const pageView = ({ page, label, status }) => element("li", "", `Needs page ${page}`, label && `, ${label}`, " ", sight(status));
  const paperView = ({ title, status, pages_seen: seen, pages }) =>
    element(
      "li", "", title, " ", sight(status),
      seen.length && element("small", "", `Pages seen: ${seen.join(", ")}`),
      element("ul", "", pages.map(pageView)),
    );
  const papers = sources?.map(paperView) ?? unknown.map((title) => element("li", "", title));
  const caveat = !sources && element("small", "", "The run cannot tell which of these were seen.");
  return papers.length && element("div", "sources", element("h3", "", "The gold's papers"), element("ul", "", papers), caveat);
}

function openCitation({ title, notes, passages }) {
  const passageView = ({ place, is_exact: exact, ...shown }) =>
    "image" in shown ? [element("h3", "", place), figureView(shown.image)] : textView(place, shown, "passage", { exact, folds: false });
  openDialog(byId("cited"), title, notes.map((note) => element("p", "warning", note)), passages.map(passageView));
}
