const healthNotes = {
  unserved: "No live worker has this group in its configuration.",
  short: "Fewer nodes are ready than the target.",
};

function listAddress(search, page) {
  const query = new URLSearchParams();
  if (search) query.set("q", search);
  if (page > 1) query.set("page", page);
  return `#/?${query}`.replace(/\?$/, "");
}

function meter({ ready, target }) {
  const share = target === 0 ? Math.min(ready, 1) : Math.min(ready / target, 1);
  return svg("svg", { class: "meter", "aria-hidden": "true" }, svg("rect", { width: `${share * 100}%`, height: "100%" }));
}

const readyOfTarget = ({ ready, target }) => [number(ready), muted(` / ${number(target)}`)];

function groupRow(row) {
  const note = row.fault ?? healthNotes[row.health];
  return [
    [h("a", { id: `to-${row.group}`, class: "name", href: `#/groups/${encodeURIComponent(row.group)}` }, row.group),
      note && h("small", { class: "clipped" }, h("bdi", {}, note))],
    badge(row.health),
    row.unreadable ? muted("unknown") : readyOfTarget(row),
    meter(row),
    row.unreadable ? "" : number(row.max),
    row.open > 0 ? number(row.open) : muted("–"),
    [row.account, " ", muted(row.provider)],
  ];
}

function pager({ page, pages, matches }, search) {
  const link = (id, label, to) =>
    to < 1 || to > pages ? h("a", { id, class: "button", role: "link", "aria-disabled": "true", tabindex: -1 }, label)
      : h("a", { id, class: "button", href: listAddress(search, to) }, label);
  return h("nav", { class: "pager", "aria-label": "Pages" },
    h("span", { id: "matches", class: "muted", role: "status" }, plural(matches, "group"), pages > 1 && `, page ${number(page)} of ${number(pages)}`),
    pages > 1 && [link("previous", "Previous", page - 1), link("next", "Next", page + 1)]);
}

function showList(list, search) {
  const { totals, rows } = list;
  const columns = [["Group", "main"], ["Health"], ["Ready / target", "figure"], ["", "wide"], ["Max", "figure wide"], ["Open", "figure wide"], ["Account", "wide"]];
  show(byId("groups"),
    h("dl", { class: "tiles" },
      tile("total-groups", "Groups", number(totals.groups)),
      tile("total-unhealthy", "Unhealthy", number(totals.unhealthy), totals.unhealthy > 0 ? "bad" : ""),
      tile("total-changing", "Changing", number(totals.changing)),
      tile("total-ready", "Ready / target", readyOfTarget(totals))),
    h("section", { class: "card" },
      rows.length > 0 ? table(columns, rows.map(groupRow))
        : empty(totals.groups > 0 ? "No group matches the search." : "No groups yet. They appear once a worker serves them."),
      pager(list, search)));
}

