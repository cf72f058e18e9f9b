function showFound({ groups, requests = [], claims = [], nodes = [], noHistory, now }) {
  const within = (group, ...more) => h("small", {}, "in ", groupLink(group), more);
  const found = (id, title, rows) => rows.length > 0 &&
    h("div", { class: "found" }, card(id, title, "", table([["Name", "third"], ["How it stands", "main"]], rows)));
  const cards = [
    found("found-requests", "Requests", requests.map(({ group, result, open, unread }) => {
      const request = result ?? open;
      return [
        [request.action, " ", name(request.id), within(group, ", by ", name(request.source), result && [", ", relative(result.time, now)])],
        result ? outcome(result) : [badge(unread ? "unread" : "open"), " waits for ", open.waitingFor, open.deadline && h("small", {}, "deadline ", relative(open.deadline, now))],
      ];
    })),
    found("found-claims", "Claims", claims.map(({ group, name: claim, source, live, last, nodes }) => [
      [name(claim), ofPool((live ?? last).pool), within(group, ", by ", name(source))],
      [live ? [`Holds ${number(live.nodes.length)} of ${plural(live.count, "node")}, `, ends(live, now)] : ["Ended. Its last change was ", relative(last.time, now), last.cause && `: ${causes[last.cause] ?? last.cause}`],
        h("small", {}, nodes.map((id, i) => [i > 0 && ", ", nodeLink(group, id)]))],
    ])),
    found("found-nodes", "Nodes", nodes.map(({ group, id, live, last }) => [
      [nodeLink(group, id), within(group)],
      live ? [nodeState(live), " ", nodeUse(live)] : [told(last), h("small", {}, relative(last.time, now))],
    ])),
    found("found-groups", "Groups", groups.map((row) => [groupLink(row.group), [badge(row.health), " ", h("bdi", {}, row.fault)]])),
  ].filter(Boolean);
  show(byId("detail"), noHistory && notice("warn", "Ended claims and removed nodes were not searched.", noHistory),
    cards.length > 0 ? cards : h("section", { class: "card" }, empty("Nothing has this id or name. It must be given whole, and results are kept only for a time.")));
}
