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
let drawnPoints = [];
let timer, underWay;

function readRoute() {
  const [, path, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const parameters = new URLSearchParams(query);
  return {
    group: path.match(/^\/groups\/([\w-]+)$/)?.[1],
    search: parameters.get("q") ?? "",
    page: Math.max(1, Math.min(1e6, parseInt(parameters.get("page"), 10) || 1)),
  };
}

function showOnly(view) {
  for (const id of ["sign-in", "list", "group"]) byId(id).hidden = id !== view;
}

function forgetData() {
  for (const element of document.querySelectorAll(".data")) element.replaceChildren();
  redraw = () => {};
  updatedAt = null;
  drawnPoints = [];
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
  if (status === 404 && route.group) {
    forgetData();
    showTrouble("");
    return show(byId("detail"), h("section", { class: "card" }, empty("No worker serves a group of this name.")));
  }
  if (status === 503) return showTrouble(`NATS is not available (${body.detail}).`);
  if (status === 504) return showTrouble("The gateway is still reading the groups from NATS.");
  if (status !== 200) return showTrouble(`The gateway answered ${status} (${body.detail}).`);
  updatedAt = new Date();
  showTrouble("");
  setText(byId("viewer"), `${body.source && `signed in as ${body.source} · `}namespace ${body.namespace}`);
  const { group, search } = route;
  if (group) drawnPoints = body.points = withEarlier(body.points ?? [], drawnPoints);
  redraw = group ? () => showGroup(body) : () => showList(body, search);
  redraw();
}

async function refresh() {
  halt();
  if (!byId("sign-in").hidden) return;
  const request = (underWay = new AbortController());
  const address = route.group ? `ui/groups/${route.group}` : `ui/groups?${new URLSearchParams({ q: route.search, page: route.page })}`;
  const answer = await fetch(address, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.any([request.signal, AbortSignal.timeout(answerWithin)]),
  }).then(async (response) => [response.status, response.status === 401 ? {} : await response.json()]).catch(() => null);
  if (request.signal.aborted) return;
  timer = setTimeout(() => document.hidden || refresh(), refreshEvery);
  if (answer) showAnswer(...answer);
  else showTrouble("The gateway does not answer.");
}

function showRoute() {
  const view = route.group ? "group" : "list";
  document.title = route.group ? `${route.group} · scaler` : "scaler";
  setText(byId("name"), route.group ?? "");
  if (!route.group) {
    byId("search").value = route.search;
    byId("back").href = listAddress(route.search, route.page);
  }
  showOnly(view);
  refresh();
  return byId(view);
}

addEventListener("hashchange", () => {
  const before = route;
  route = readRoute();
  if (!byId("sign-in").hidden) return;
  const moved = before.group !== route.group;
  if (moved) forgetData();
  chartView.at = null;
  const view = showRoute();
  if (moved) view.querySelector("h1").focus();
  scrollTo(0, 0);
});

byId("search").addEventListener("input", ({ target }) => {
  history.replaceState(null, "", listAddress(target.value, 1));
  route = readRoute();
  byId("back").href = listAddress(route.search, 1);
  halt();
  timer = setTimeout(refresh, typingPause);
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
  if (event.key !== "/" || event.ctrlKey || event.metaKey || byId("list").hidden || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});
addEventListener("resize", () => redraw());
document.addEventListener("visibilitychange", () => document.hidden || refresh());
watchChart(byId("detail"), () => redraw());

if ("locked" in document.body.dataset && !token) askForToken("");
else showRoute();
