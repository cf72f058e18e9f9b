const refreshEvery = 2000;
const answerWithin = 12000;
const typingPause = 150;

// A browser may deny a page its storage. The token then lasts until the page is reloaded.
const tokenKey = `scaler token ${location.pathname}`;
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

let token = withStorage((storage) => storage.getItem(tokenKey));
let route = readRoute();
let redraw = () => {};
let updatedAt = null;
let lastList = "#/";
let timer, underWay;

// A view's data is at its own address, below ui.
function readRoute() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = Object.fromEntries(new URLSearchParams(query));
  const [, group, part] = path.match(/^\/groups\/([\w-]+)(\/results|\/node)?$/) ?? [];
  const view = (title, draw, parent) => ({ title, draw, parent, data: `ui${path}?${query}`, parameters: { ...given, ...(group && { group }) } });
  if (part === "/node") return view(`Node ${given.id ?? ""}`, showNode, group);
  if (part) return view(`Results of ${group}`, showResults, group);
  if (group) return view(group, showGroup);
  if (path === "/find") return view(`Search for ${given.q ?? ""}`, showFound);
  if (path === "/usage") return view(given.group ? `Usage of ${given.group}` : "Usage", showUsage, given.group);
  const list = { q: given.q ?? "", page: Math.max(1, Math.min(1e6, parseInt(given.page, 10) || 1)) };
  return { draw: showList, data: `ui/groups?${new URLSearchParams(list)}`, parameters: list };
}

function showOnly(view) {
  for (const id of ["sign-in", "list", "view"]) byId(id).hidden = id !== view;
  byId("tools").hidden = view === "sign-in";
}

function forgetData() {
  for (const element of document.querySelectorAll(".data")) element.replaceChildren();
  redraw = () => {};
  updatedAt = null;
}

function setToken(value) {
  token = value;
  withStorage((storage) => (value ? storage.setItem(tokenKey, value) : storage.removeItem(tokenKey)));
}

function halt() {
  clearTimeout(timer);
  underWay?.abort();
}

function askForToken(refusal) {
  halt();
  setToken(null);
  forgetData();
  showTrouble("");
  for (const id of ["viewer", "pulse"]) setText(byId(id), "");
  setText(byId("refusal"), refusal);
  byId("sign-out").hidden = true;
  showOnly("sign-in");
  byId("token").focus();
}

function showTrouble(trouble) {
  const since = trouble && updatedAt ? ` What is shown is from ${updatedAt.toLocaleTimeString()}.` : "";
  setText(byId("banner"), trouble && `${trouble}${since} Trying again.`);
  byId("banner").hidden = !trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  setText(byId("pulse"), trouble ? "Not live" : "Live");
}

function showAnswer(status, body) {
  if (status === 401) return askForToken(token ? "That token was not accepted." : "");
  byId("sign-out").hidden = !token;
  if ([400, 404].includes(status) && route.title) {
    forgetData();
    showTrouble("");
    return show(byId("detail"), h("section", { class: "card" }, empty(status === 404 ? "No worker serves a group of this name." : `This address is wrong: ${body.detail}.`)));
  }
  if (status === 503) return showTrouble(`NATS is not available (${body.detail}).`);
  if (status === 504) return showTrouble("The gateway is still reading from NATS.");
  if (status !== 200) return showTrouble(`The gateway answered ${status} (${body.detail}).`);
  updatedAt = new Date();
  showTrouble("");
  setText(byId("viewer"), `${body.source && `signed in as ${body.source} · `}namespace ${body.namespace}`);
  const { draw, parameters } = route;
  redraw = () => draw(body, parameters);
  redraw();
}

async function refresh() {
  halt();
  if (!byId("sign-in").hidden) return;
  const request = (underWay = new AbortController());
  const answer = await fetch(route.data, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.any([request.signal, AbortSignal.timeout(answerWithin)]),
  }).then(async (response) => [response.status, response.status === 401 ? {} : await response.json()]).catch(() => null);
  if (request.signal.aborted) return;
  timer = setTimeout(() => document.hidden || refresh(), refreshEvery);
  if (answer) showAnswer(...answer);
  else showTrouble("The gateway does not answer.");
}

function showRoute() {
  const { title, parent, parameters } = route;
  const view = title ? "view" : "list";
  document.title = title ? `${title} · scaler` : "scaler";
  setText(byId("name"), title ?? "");
  byId("search").value = parameters.q ?? "";
  if (!title) lastList = listAddress(parameters.q, parameters.page);
  byId("back").href = parent ? address(`/groups/${parent}`) : lastList;
  setText(byId("back"), `← ${parent ?? "All groups"}`);
  showOnly(view);
  refresh();
  return byId(view);
}

addEventListener("hashchange", () => {
  const before = route;
  route = readRoute();
  if (!byId("sign-in").hidden) return;
  const moved = before.title !== route.title || before.draw !== route.draw;
  if (moved) forgetData();
  chartView.at = null;
  const view = showRoute();
  if (moved) view.querySelector("h1").focus();
  if (moved || before.parameters.range === route.parameters.range) scrollTo(0, 0);
});

// Typing narrows the list of groups, and Enter searches everything.
byId("search").addEventListener("input", ({ target }) => {
  if (route.title) return;
  history.replaceState(null, "", (lastList = listAddress(target.value, 1)));
  route = readRoute();
  halt();
  timer = setTimeout(refresh, typingPause);
});

byId("tools").addEventListener("submit", (event) => {
  event.preventDefault();
  const q = byId("search").value.trim();
  if (!q) return;
  // What was typed was not meant for the list, which the way back should show whole.
  if (!route.title) history.replaceState(null, "", (lastList = "#/"));
  location.hash = address("/find", { q });
});

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  const typed = byId("token").value.trim();
  byId("token").value = "";
  // fetch would refuse such a header, which would look like a gateway that is down.
  if (!/^[\x20-\x7e]+$/.test(typed)) return askForToken("A token has only printable ASCII characters.");
  setToken(typed);
  showRoute().querySelector("h1").focus();
});

byId("sign-out").addEventListener("click", () => askForToken(""));

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || byId("tools").hidden || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
  byId("search").select();
});
addEventListener("resize", () => redraw());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
watchChart(byId("detail"), () => redraw());

if ("locked" in document.body.dataset && !token) askForToken("");
else showRoute();
