// The address holds all that the page shows. A control changes the address, and the page is drawn from that alone.

const ADDRESS_PARTS = ["view", "board", "a", "b", "task", "subtask", "outcome", "words", "q"];
// Whether the open question is to be closed if the filters leave it out. This stays set until the list is drawn,
// since a later drawing may overtake the one that asked for it.
let mustRefilter = false;

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(ADDRESS_PARTS.map((name) => [name, given.get(name) ?? ""]));
}

function addressWith(changes) {
  const parts = Object.entries({ ...readAddress(), ...changes });
  return `#${new URLSearchParams(parts.filter(([, value]) => value))}`;
}

// Writes down what the page chose for the reader, so that a link shows the same after ranks have changed.
function pin(changes) {
  const address = addressWith(changes);
  if (address !== location.hash) history.replaceState(null, "", address);
}

// With `replace`, Back skips this step. With `refilter`, a question that the filters leave out is closed.
function go(changes, { replace = false, refilter = false } = {}) {
  if (replace) pin(changes);
  else if (addressWith(changes) !== location.hash) history.pushState(null, "", addressWith(changes));
  mustRefilter ||= refilter;
  return draw();
}

// A link that changes some parts of the address and keeps the others.
function linkChanging(changes, ...children) {
  const node = link("", addressWith(changes), children);
  node.dataset.changes = JSON.stringify(changes);
  return node;
}

// While answers load, such a link is older than the address. Following it as it is would undo the reader's last choice.
addEventListener("click", ({ target }) => {
  const clicked = target.closest("a[data-changes]");
  if (clicked) clicked.href = addressWith(JSON.parse(clicked.dataset.changes));
});
