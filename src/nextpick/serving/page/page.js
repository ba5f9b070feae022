// Titles and ids are other people's text, so they only ever reach the page as textContent.

const SHOWN = 12; // the newest events of the history
const $ = (id) => document.getElementById(id);

const titles = new Map();
let history = [];
let user = null; // set while the history is a stored user's, unchanged
let key = "";

async function call(path, body) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, { ...post, headers: { ...headers, "Content-Type": "application/json" } });
  if (response.status === 401) $("unlock").hidden = false;
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  for (const { item, title } of answer.items ?? []) titles.set(item, title ?? item);
  return answer;
}

// Wraps an action so that failures are shown, and so that a slow answer cannot overwrite a newer one.
function latest(ask, show) {
  let turns = 0;
  return async () => {
    const turn = ++turns;
    try {
      const answer = await ask();
      if (turn !== turns) return;
      $("problem").hidden = true;
      show(answer);
    } catch (error) {
      Object.assign($("problem"), { hidden: false, textContent: error.message });
    }
  };
}

function element(tag, textContent, ...children) {
  const made = Object.assign(document.createElement(tag), { textContent });
  made.append(...children);
  return made;
}

function entry(item, detail, onclick) {
  const button = element("button", "", element("span", titles.get(item) ?? item));
  if (detail) button.append(element("small", detail));
  button.onclick = onclick;
  return element("li", "", button);
}

function edit(items) {
  [history, user] = [items, null];
  $("stored").hidden = true;
  showHistory();
  refresh();
}

function showHistory() {
  const first = Math.max(0, history.length - SHOWN);
  const chips = history.slice(first).map((item, at) => entry(item, "", () => edit(history.toSpliced(first + at, 1))));
  $("history").replaceChildren(...chips);
  $("clear").hidden = !history.length;
  const count = first ? `The newest ${SHOWN} of ${history.length.toLocaleString("en")}. ` : "";
  const notes = user === null ? "Nothing here is stored." : `As stored for user ${user}.`;
  $("history-note").textContent = history.length ? count + notes : "Empty. Search, or click an item in the list.";
}

function showVector(vector) {
  const largest = Math.max(...vector.map(Math.abs)) || 1;
  const bars = document.createElementNS($("vector").namespaceURI, "path");
  bars.setAttribute("d", vector.map((value, at) => `M${at} 0v${-value / largest}h.75V0z`).join(""));
  $("vector").setAttribute("viewBox", `0 -1 ${vector.length} 2`);
  $("vector").replaceChildren(bars);
  $("vector-note").textContent = `User ${user} as the database holds them: ${vector.length} numbers.`;
  $("stored").hidden = !vector.length;
}

function reasons({ because = [] }) {
  const names = new Set(because.slice(0, 2).map(({ item, title }) => title ?? item));
  return names.size ? `Because of ${[...names].join(" and ")}` : "";
}

const refresh = latest(
  () =>
    user === null
      ? call("v1/recommendations", { history: history.slice(-10000), explain: true })
      : call(`v1/users/${encodeURIComponent(user)}/recommendations?explain=true`),
  ({ items, basis }) => {
    $("basis").textContent = basis === "popular" ? "Popular, with nothing to go on" : "Next for this history";
    $("list").replaceChildren(...items.map((pick) => entry(pick.item, reasons(pick), () => edit([...history, pick.item]))));
  },
);

const search = latest(
  () => call(`v1/items?${new URLSearchParams({ q: $("search").value.trim(), k: 6 })}`),
  ({ items }) => {
    const choose = (item) => {
      $("search").value = "";
      search();
      edit([...history, item]);
    };
    const rows = items.map(({ item, categories }) => entry(item, categories.join(", "), () => choose(item)));
    $("found").replaceChildren(...rows);
    $("nothing-found").hidden = items.length > 0 || !$("search").value.trim();
  },
);

const lookUp = latest(
  async () => {
    const found = await call(`v1/users/${encodeURIComponent($("user").value)}`);
    await call(`v1/items?${new URLSearchParams(found.history.slice(-5 * SHOWN).map((item) => ["item", item]))}`);
    return found;
  },
  (found) => {
    ({ history, user } = found);
    showHistory();
    showVector(found.vector);
    refresh();
  },
);

function onSubmit(form, action) {
  $(form).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

$("search").oninput = search;
$("search").onkeydown = (event) => {
  if (event.key === "Enter") $("found").querySelector("button")?.click();
};
$("clear").onclick = () => edit([]);
onSubmit("lookup", lookUp);
onSubmit("unlock", () => {
  key = $("key").value;
  $("unlock").hidden = true;
  refresh();
});

edit([]);
call("health").then(({ model }) => ($("model").textContent = `Model: ${model}`), () => {});
