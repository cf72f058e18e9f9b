const card = (id, title, aside, ...body) =>
  h("section", { id, class: "card" }, h("div", { class: "title" }, h("h2", {}, title), aside), body);

const remainder = (shown, all, noun) => all > shown && empty(`Showing ${number(shown)} of ${plural(all, noun)}.`);

function notices({ summary, status, now }) {
  const notice = (tone, title, ...text) => h("p", { class: `notice ${tone}` }, h("strong", {}, title), " ", text);
  const error = status?.lastError;
  return [
    summary.unreadable && notice("bad", "This gateway cannot read the group's record.", summary.fault),
    !summary.served && notice("bad", "Unserved.", healthNotes.unserved,
      " Its requests wait for one. If it is gone for good, send forget, or its nodes go on counting against the account's limits."),
    status?.held && notice("bad", "Held.", "No machine is made or deleted. ", h("bdi", {}, error?.message)),
    error && !status.held && notice(status.state === "failing" ? "bad" : "", "Last provider error,", relative(error.at, now), `: ${error.reason}: `,
      h("bdi", {}, error.message), status.nextTry && [" · next try ", relative(status.nextTry, now)]),
    status?.pauses.map((pause) => notice("warn", pause.direction ? `Scaling ${pause.direction} is paused` : "Paused",
      "by ", name(pause.source) || "another source", pause.until && [", resumes ", relative(pause.until, now)], ". ", quoted(pause.reason))),
    status?.soldOut.map((spec) => notice("warn", "Sold out:", spec.spec, ", tried again ", relative(spec.until, now))),
  ];
}

function whyThisSize({ status, claims, now }) {
  const { base, target, ready, size, min, others } = status;
  const rows = [
    [["Base", h("small", {}, base === min && min > 0 ? "held up by min" : "from set, add and remove")], number(base)],
    ...status.claims.map((claim) => [
      ["Claim ", name(claim.name), h("small", {}, "by ", name(claim.source), ", ends ", relative(claim.expiresAt, now),
        claim.granted < claim.count && `, waits for room for ${number(claim.count - claim.granted)} more`, claim.reason && " · ", quoted(claim.reason))],
      `+${number(claim.granted)}`,
    ]),
  ];
  if (claims > status.claims.length) {
    const rest = status.claims.reduce((left, claim) => left - claim.granted, target - base - (others?.granted ?? 0));
    rows.push([plural(claims - status.claims.length, "more claim"), `+${number(rest)}`]);
  }
  if (others?.claims > 0) rows.push([`${plural(others.claims, "claim")} of other sources`, `+${number(others.granted)}`]);
  rows.push([h("strong", {}, "Target"), h("strong", {}, number(target))]);
  return card("why", "Why it is this size", "", table([["Demand", "main"], ["Nodes", "figure"]], rows),
    ready < target && empty(`${plural(target - ready, "node")} still to become ready.`),
    size > target && empty(`${plural(size - target, "node")} over the target: spare, warm, leaving, surplus, protected or part of a roll.`));
}

function openRequests({ status, open, now }) {
  const rows = status.open.map((request) => [
    [request.action, " ", name(request.id), h("small", {}, "by ", name(request.source), request.attempts > 1 && `, attempt ${request.attempts}`)],
    [request.waitingFor, request.deadline && h("small", {}, "deadline ", relative(request.deadline, now))],
  ]);
  const others = status.others?.open > 0 && empty(`${plural(status.others.open, "request")} of other sources.`);
  return card("open", "Open requests", open > 0 && muted(number(open)),
    open > 0 ? table([["Request", "half"], ["Waiting for", "half"]], rows) : !others && empty("None."),
    remainder(rows.length, open, "request"), others);
}

function nodesByEpoch({ status, now }) {
  const columns = [["Node", "half"], ["State"], ["Use", "prose"], ["Address", "wide"], ["Zone", "wide"], ["Created", "wide"]];
  const nodeRow = (node) => [
    [name(node.name || node.id), node.name && node.name !== node.id && h("small", {}, node.id)],
    badge(node.state),
    [node.use, " ", name(node.claim), node.protected && muted(" · protected"),
      node.surplus && [" ", badge("surplus"), h("small", {}, "its removal failed, and is tried again")]],
    node.addresses?.[0], node.zone, relative(node.createdAt, now),
  ];
  const epochs = status.epochs.toReversed().map((epoch) => {
    const nodes = status.nodes.filter((node) => node.epoch === epoch.epoch);
    const facts = [epoch.epoch === status.epoch ? "current" : "old", `${number(epoch.ready)} of ${number(epoch.count)} ready`, epoch.instanceType,
      ...Object.entries(epoch.details ?? {}).map(([key, value]) => `${key} ${value}`)];
    return [
      h("h3", {}, `Epoch ${epoch.epoch} `, badge(epoch.state), " ", muted(facts.filter(Boolean).join(" · "))),
      nodes.length > 0 && table(columns, nodes.map(nodeRow)), remainder(nodes.length, epoch.count, "node"),
    ];
  });
  return card("nodes", "Nodes", muted(number(status.size)), epochs.length > 0 ? epochs : empty("None."));
}

function recentResults({ results, source, now }) {
  const rows = results.map((result) => [
    [result.action, " ", name(result.id), h("small", {}, "by ", name(result.source), ", ", relative(result.time, now), result.dryRun && ", dry run")],
    [badge(result.outcome, result.reason ? `failed: ${result.reason}` : result.outcome), " ", h("bdi", {}, result.message),
      result.why && h("small", {}, quoted(result.why))],
    result.targetBefore === result.targetAfter ? muted("–") : `${number(result.targetBefore)} → ${number(result.targetAfter)}`,
  ]);
  return card("results", "Recent results", source && muted("only those of ", name(source)),
    rows.length > 0 ? table([["Request", "third"], ["Outcome", "main"], ["Target", "figure wide"]], rows) : empty("None."));
}

function showGroup(detail) {
  const { summary, status, points, now } = detail;
  const container = byId("detail");
  const chartWidth = Math.max(200, container.clientWidth - 34);
  show(byId("about"), badge(summary.health), " ", muted([summary.account, summary.provider].filter(Boolean).join(" · ")));
  show(container,
    h("div", {}, notices(detail)),
    status && [
      h("dl", { class: "tiles" },
        tile("ready", "Ready", number(status.ready)), tile("target", "Target", number(status.target)),
        tile("bounds", "Min – max", `${number(status.min)} – ${number(status.max)}`), tile("epoch", "Epoch", number(status.epoch))),
      card("history", "Size over time", rangeButtons(),
        points.length > 0 ? chart(points, Date.parse(now), chartWidth) : empty("No size is known yet.")),
      h("div", { class: "pair" }, whyThisSize(detail), openRequests(detail)),
    ],
    recentResults(detail),
    status && nodesByEpoch(detail));
}

