// The scripts in this folder are joined into one module. Strings enter the document only as text nodes and attributes.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show changes only what differs, so that focus, selection and scrolling outlive a refresh.
function show(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement.id;
  patchChildren(container, h("div", {}, children));
  if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
}

function patchChildren(old, wanted) {
  const children = [...wanted.childNodes];
  while (old.childNodes.length > children.length) old.lastChild.remove();
  children.forEach((child, i) => (old.childNodes[i] ? patch(old.childNodes[i], child) : old.append(child)));
}

function patch(old, wanted) {
  if (old.isEqualNode(wanted)) return;
  if (old.nodeName !== wanted.nodeName || old.nodeType === Node.TEXT_NODE) return old.replaceWith(wanted);
  for (const name of old.getAttributeNames()) if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of wanted.attributes) old.setAttribute(name, value);
  patchChildren(old, wanted);
}

// An alert is read out again whenever its text is set, changed or not.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const number = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const muted = (...children) => h("span", { class: "muted" }, children);
// Users' text is set apart, so that its writing direction cannot reorder what stands around it.
const quoted = (text) => text && h("q", {}, h("bdi", {}, text));
const name = (text) => text && h("bdi", { class: "name" }, text);

// span has two units, and is never rounded up: a claim with 90 minutes left does not have 2 h.
function span(seconds) {
  const units = [["d", 86400], ["h", 3600], ["min", 60], ["s", 1]];
  const first = units.findIndex(([, length]) => seconds >= length);
  if (first < 0) return "0 s";
  const [[unit, length], next] = units.slice(first);
  const rest = next && Math.floor((seconds % length) / next[1]);
  return `${Math.floor(seconds / length)} ${unit}${rest ? ` ${rest} ${next[0]}` : ""}`;
}

function relative(time, now) {
  if (!time) return "";
  const seconds = (Date.parse(time) - Date.parse(now)) / 1000;
  const words = Math.abs(seconds) < 1 ? "now" : seconds < 0 ? `${span(-seconds)} ago` : `in ${span(seconds)}`;
  return h("time", { datetime: time, title: new Date(time).toLocaleString() }, words);
}

const clock = (time) => h("time", { datetime: time }, new Date(time).toLocaleString([],
  { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" }));

// address is a view's. Parameters with no value are left out.
function address(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#${path}?${query}`.replace(/\?$/, "");
}

const groupLink = (group) => h("a", { href: address(`/groups/${group}`) }, group);
const nodeLink = (group, id, label = id) => h("a", { href: address(`/groups/${group}/node`, { id }) }, name(label));
const findLink = (text) => text && h("a", { href: address("/find", { q: text }) }, name(text));

const pageLink = (id, label, href) =>
  h("a", href ? { id, class: "button", href } : { id, class: "button", role: "link", "aria-disabled": "true", tabindex: -1 }, label);

const rangeLinks = (ranges, chosen, addressOf) =>
  h("nav", { class: "ranges", "aria-label": "Time range" }, ranges.map((range) =>
    h("a", { id: `range-${range}`, class: "button", href: addressOf(range), "aria-current": range === chosen && "true" }, range)));

const card = (id, title, aside, ...body) =>
  h("section", { id, class: "card" }, h("div", { class: "title" }, h("h2", {}, title), aside), body);

const notice = (tone, title, ...text) => h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", text);
const remainder = (shown, all, noun) => all > shown && empty(`Showing ${number(shown)} of ${plural(all, noun)}.`);

const tones = {
  good: ["stable", "ready", "completed"],
  busy: ["scaling", "updating", "pending", "draining", "removing", "open"],
  warn: ["paused", "short", "stopped", "surplus", "aged", "unread"],
  bad: ["failing", "degraded", "silent", "unhealthy", "held", "unreadable", "unserved", "failed", "missing"],
};
const badge = (state, label = state) =>
  h("span", { class: `badge ${Object.keys(tones).find((tone) => tones[tone].includes(state)) ?? ""}` }, label);

const tile = (id, label, value, tone = "") =>
  h("div", { class: `card tile ${tone}` }, h("dt", {}, label), h("dd", { id }, value));

const empty = (text) => h("p", { class: "empty" }, text);

// A column is [heading, class]. Narrow screens leave out those of the class "wide".
function table(columns, rows) {
  return h("table", {},
    h("thead", {}, h("tr", {}, columns.map(([heading, kind]) => h("th", { scope: "col", class: kind }, heading)))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, i) => h("td", { class: columns[i][1] }, cell))))));
}

