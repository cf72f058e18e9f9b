const listAddress = (search, page) => address("/", { q: search, page: page > 1 && page });

// The gateway stops counting at 100.
const unread = (count) => `${count}${count >= 100 ? " or more" : ""} unread`;

function meter({ ready, target }) {
  const share = target === 0 ? Math.min(ready, 1) : Math.min(ready / target, 1);
  return svg("svg", { class: "meter", "aria-hidden": "true" }, svg("rect", { width: `${share * 100}%`, height: "100%" }));
}

const readyOfTarget = ({ ready, target }) => [number(ready), muted(` / ${number(target)}`)];

function groupRow(row) {
  return [
    [h("a", { id: `to-${row.group}`, class: "name", href: `#/groups/${encodeURIComponent(row.group)}` }, row.group),
      row.fault && h("small", { class: "clipped" }, row.unread > 0 && `${unread(row.unread)}: `, h("bdi", {}, row.fault))],
    badge(row.health),
    row.unreadable ? muted("unknown") : readyOfTarget(row),
    meter(row),
    row.unreadable ? "" : number(row.max),
    row.open > 0 ? number(row.open) : muted("–"),
    [row.account, " ", muted(row.provider)],
  ];
}

function pager({ page, pages, matches }, search) {
  const link = (id, label, to) => pageLink(id, label, to >= 1 && to <= pages && listAddress(search, to));
  return h("nav", { class: "pager", "aria-label": "Pages" },
    h("span", { id: "matches", class: "muted", role: "status" }, plural(matches, "group"), pages > 1 && `, page ${number(page)} of ${number(pages)}`),
    pages > 1 && [link("previous", "Previous", page - 1), link("next", "Next", page + 1)]);
}

function showList(list, { q: search }) {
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
        : empty(totals.groups > 0 ? "No group matches. Press Enter to look for a request, claim or node." : "No groups yet. They appear once a worker serves them."),
      pager(list, search)));
}

