// Drawing the page from its address.

const THEME_ITEM = "paperscope-theme";
let contents = JSON.parse(byId("contents").textContent);
let drawings = 0;

function notify(...parts) {
  fill(byId("notice"), parts);
  byId("notice").hidden = !present(parts).length;
}

function chosenBoard(isUpdate) {
  const { board: key, a } = readAddress();
  const named = contents.boards.find((board) => board.key === key);
  if (key && !named && !isUpdate) notify("The address named a board that is not here, so this is another.");
  return named ?? contents.boards.find(({ systems }) => systems.some((system) => system.key === a)) ?? contents.boards[0];
}

function drawHeader(board, isBrowsing) {
  const described = ({ title, summary }) => `${title}: ${summary}`;
  byId("board-menu").hidden = contents.boards.length < 2;
  offer(byId("board"), contents.boards.map((own) => [own.key, described(own)]), board?.key);
  if (board) byId("about").textContent = contents.boards.length > 1 ? board.difference : described(board);
  else if (isLive) byId("about").textContent = "There are no runs yet. They will appear here as they start.";
  document.querySelector("nav").hidden = !board?.systems.length && !isLive;
  byId("to-leaderboard").setAttribute("aria-current", !isBrowsing);
  byId("to-questions").setAttribute("aria-current", isBrowsing);
}

async function draw({ isUpdate = false } = {}) {
  // Loading takes time, and a later drawing must not be overwritten by an earlier one that ends after it.
  const drawing = ++drawings;
  const isCurrent = () => drawing === drawings;
  if (!isUpdate) {
    notify("");
    for (const dialog of all("dialog")) dialog.close();
  }
  const board = chosenBoard(isUpdate);
  if (board) pin({ board: board.key });
  const isBrowsing = readAddress().view === "questions" && Boolean(board?.systems.length);
  drawHeader(board, isBrowsing);
  for (const node of all(".board")) node.hidden = node.dataset.key !== board?.key;
  if (isBrowsing && byId("browser").hidden) scrollTo(0, 0);
  byId("overview").hidden = isBrowsing;
  byId("browser").hidden = !isBrowsing;
  if (!isBrowsing) return;
  try {
    await drawBrowser(board, isCurrent);
  } catch (error) {
    if (isCurrent()) drawNoQuestion(`The answers could not be loaded. ${error.message}`);
  }
}

// On a narrow screen the question lies below the filters and the list, so a link to it has to scroll there.
async function followLink() {
  const namesAQuestion = Boolean(readAddress().q);
  mustRefilter = false;
  await draw();
  const isStacked = byId("detail").getBoundingClientRect().top >= byId("list").getBoundingClientRect().bottom;
  if (namesAQuestion && isStacked && !byId("browser").hidden) byId("detail").scrollIntoView();
}

// A browser may refuse its storage, and the theme then lasts until the page is left.
function setTheme(chosen) {
  try {
    if (chosen) localStorage.setItem(THEME_ITEM, chosen);
    chosen ??= localStorage.getItem(THEME_ITEM);
  } catch {}
  if (chosen) document.documentElement.dataset.theme = chosen;
}

byId("board").addEventListener("change", ({ target }) => go({ board: target.value }, { refilter: true }));
byId("notice").addEventListener("click", () => notify());
byId("to-leaderboard").addEventListener("click", () => go({ view: "" }));
byId("to-questions").addEventListener("click", () => go({ view: "questions" }));
byId("theme").addEventListener("click", () => {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  setTheme(dark ? "light" : "dark");
});
// `hashchange` comes later than the new address, which leaves an unfinished drawing time to write into it.
addEventListener("popstate", followLink);
// Chromium may give a file an empty storage in the page's first moment. Any answer from it shows that this has passed.
Promise.allSettled([navigator.storage?.persisted()]).then(() => setTheme());
markWideTables();
followLink();
if (isLive) setTimeout(follow, POLL_MILLISECONDS);
