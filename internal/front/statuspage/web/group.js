const troubleTitles = {
  unreadable: "This gateway cannot read the group's record:", unserved: "Unserved:", held: "Held. No machine is made or deleted:", provider: "Last provider error:",
};

function notices({ troubles, status, now }) {
  const error = status?.lastError;
  const after = {
    unserved: ". Its requests wait for one. If it is gone for good, send forget, or its nodes go on counting against the account's limits.",
    provider: error && [` (${error.reason}, `, relative(error.at, now), ")", status.nextTry && [" · next try ", relative(status.nextTry, now)]],
    request_failed: status?.lastFailed && [" (", relative(status.lastFailed.at, now), ")"],
    failed_boots: Date.parse(status?.health?.nextBoot) > Date.parse(now) && [" · next boot ", relative(status.health.nextBoot, now)],
  };
  return [
    troubles.map(({ kind, message, minor }) =>
      notice(minor ? "warn" : "bad", troubleTitles[kind] ?? (minor ? "Note:" : "Unhealthy:"), h("bdi", {}, message), after[kind])),
    error && !troubles.some(({ message }) => message.includes(error.message)) && notice("", troubleTitles.provider, h("bdi", {}, error.message), after.provider),
    status?.pauses.map((pause) => notice("warn", pause.direction ? `Scaling ${pause.direction} is paused` : "Paused",
      "by ", name(pause.source) || "another source", pause.until && [", resumes ", relative(pause.until, now)], ". ", quoted(pause.reason))),
    status?.soldOut.map((spec) => notice("warn", error && error.reason !== "out_of_stock" ? "Passed over:" : "Sold out:", spec.spec, ", tried again ", relative(spec.until, now))),
  ];
}

const ofPool = (pool) => pool && [" in pool ", groupLink(pool)];

const ends = (claim, now) => ["ends ", relative(claim.expiresAt, now), " (", clock(claim.expiresAt), ")"];

function whyThisSize({ status, claims, outside, now }) {
  const { base, target, ready, size, min, others } = status;
  const rows = [
    !status.members && [["Base", h("small", {}, base === min && min > 0 ? "held up by min" : "from set, add and remove, and from changes outside scaler",
      outside && [" · a node was ", outside.kind === "created" ? "added" : "deleted", " outside scaler ", relative(outside.time, now)])], number(base)],
    ...status.claims.map((claim) => [
      ["Claim ", findLink(claim.name), ofPool(claim.pool), h("small", {}, "by ", name(claim.source), ", ", ends(claim, now),
        claim.granted < claim.count && `, waits for room for ${number(claim.count - claim.granted)} more`, claim.reason && " · ", quoted(claim.reason))],
      `+${number(claim.granted)}`,
    ]),
  ].filter(Boolean);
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
  const waiting = status.unread > 0 && empty([badge("unread", unread(status.unread)), " in the stream, until a worker reads them."]);
  return card("open", "Open requests", open > 0 && muted(number(open)),
    open > 0 ? table([["Request", "half"], ["Waiting for", "half"]], rows) : !others && !waiting && empty("None."),
    remainder(rows.length, open, "request"), others, waiting);
}

const nodeState = (node) => [badge(node.state), [node.checkIn === "silent" ? "silent" : node.unhealthy && "unhealthy", node.aged && "aged"]
  .filter(Boolean).map((mark) => [" ", badge(mark)]), node.checkIn === "awaited" && h("small", {}, "not checked in")];

const nodeUse = (node) => [node.use, " ", name(node.claim), !node.group && ofPool(node.pool), node.protected && muted(" · protected"),
  node.surplus && [" ", badge("surplus"), h("small", {}, "its removal failed, and is tried again")]];

function nodesByEpoch({ status, now }) {
  const columns = [["Node", "half"], ["State", "prose"], ["Use", "prose"], ["Address", "wide"], ["Zone", "wide"], ["Created", "wide"]];
  const nodeRow = (node) => [
    [nodeLink(node.group ?? status.group, node.id, node.name || node.id), node.name && node.name !== node.id && h("small", {}, node.id)],
    nodeState(node), nodeUse(node),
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
  const members = status.members?.map(({ group, nodes: count, passedOver }) => {
    const nodes = status.nodes.filter((node) => node.group === group);
    return [
      h("h3", {}, groupLink(group), " ", muted(plural(count, "node"))),
      passedOver && notice("warn", "Passed over:", h("bdi", {}, passedOver.message), ` (${passedOver.reason}, `, relative(passedOver.at, now), ")"),
      nodes.length > 0 && table(columns, nodes.map(nodeRow)), remainder(nodes.length, count, "node"),
    ];
  });
  return card("nodes", members ? "Nodes, by member" : "Nodes", muted(number(status.size)), members ?? (epochs.length > 0 ? epochs : empty("None.")));
}

const outcome = (result) => [badge(result.outcome, result.reason ? `failed: ${result.reason}` : result.outcome), " ", h("bdi", {}, result.message),
  result.why && h("small", {}, quoted(result.why))];

function resultsCard(title, { results, older, resultsOf, now }, group, before) {
  const rows = results.map((result) => [
    [result.action, " ", name(result.id), h("small", {}, "by ", name(result.source), ", ", relative(result.time, now), result.dryRun && ", dry run")],
    outcome(result),
    result.targetBefore === result.targetAfter ? muted("–") : `${number(result.targetBefore)} → ${number(result.targetAfter)}`,
  ]);
  const page = (parameters) => address(`/groups/${group}/results`, parameters);
  return card("results", title, resultsOf && muted("only those of ", name(resultsOf)),
    rows.length > 0 ? table([["Request", "third"], ["Outcome", "main"], ["Target", "figure wide"]], rows) : empty("None."),
    (older || before) && h("nav", { class: "pager", "aria-label": "Pages" }, h("span"),
      before && pageLink("newest", "Newest", page()), pageLink("older", "Older", older && page({ before: older }))));
}

const showResults = (page, { group, before }) => show(byId("detail"), resultsCard(before ? "Older results" : "Recent results", page, group, before));

// Only a group that uses spares or check-in has their tiles.
function tiles({ ready, target, min, max, epoch, members, spares, checksIn, health = {} }) {
  return h("dl", { class: "tiles" },
    tile("ready", "Ready", number(ready)), tile("target", "Target", number(target)),
    tile("bounds", "Min – max", `${number(min)} – ${number(max)}`),
    members ? tile("members", "Members", number(members.length)) : tile("epoch", "Epoch", number(epoch)),
    spares && tile("spares", "Spares ready", readyOfTarget({ ready: spares.ready, target: spares.wanted })),
    checksIn && tile("silent", "Silent", number(health.silent ?? 0), health.silent > 0 ? "bad" : ""),
    (checksIn || health.unhealthy > 0 || health.braked) && tile("brake", "Brake", health.braked ? "on" : "off", health.braked ? "bad" : ""));
}

function showGroup(detail, { group }) {
  const { summary, status, points, gaps, changes, range, noHistory, now } = detail;
  show(byId("about"), badge(summary.health), " ", muted([summary.account, summary.provider].filter(Boolean).join(" · ")), " ",
    h("a", { id: "to-usage", href: address("/usage", { group }) }, "Usage"));
  show(byId("detail"),
    h("div", {}, notices(detail)),
    status && [
      tiles(status),
      card("history", "Size over time", rangeLinks(chartRanges, range, (range) => address(`/groups/${group}`, { range })),
        points.length > 0 ? chart(points, Date.parse(now), plotWidth()) : empty(noHistory ?? "The history has no size yet."),
        gapNotice(gaps, "the lines break or begin late, and changes may be missing")),
      h("div", { class: "pair" }, whyThisSize(detail), openRequests(detail)),
    ],
    resultsCard("Recent results", detail, group),
    changes.length > 0 && card("changes", "Nodes that came and went", "", table([["Node", "third"], ["Change", "main"], ["When", "figure"]],
      changes.map((entry) => [nodeLink(entry.group ?? group, entry.node, entry.name), told(entry), relative(entry.time, now)]))),
    status && nodesByEpoch(detail));
}
