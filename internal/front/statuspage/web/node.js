const causes = {
  requested: "a request took it", released: "its claim was released or shrank", expired: "its claim ran out", done: "it said that its work was over",
  surplus: "nobody needed it", rolled: "a roll replaced it", max_age: "it was older than maxAge", boot_timeout: "it was not ready in time",
  unhealthy: "it was silent, stopped or failed", interrupted: "the cloud took it back", outside: "a change outside scaler", failed: "it failed before it was used",
};

// told is a history entry in words.
function told({ kind, cause, source, claim, pool, request, by }) {
  const holder = claim ? ["claim ", findLink(claim), " of ", name(source), ofPool(pool)] : "the base";
  const what = {
    created: cause === "outside" ? "Adopted" : ["Created", claim && [" for ", holder]],
    ready: "Ready", held: ["Given to ", holder], freed: ["Freed by ", holder], removed: "Removed",
  }[kind] ?? kind;
  const sender = by ?? source;
  return [what, cause && `: ${causes[cause] ?? cause}`, request && h("small", {}, "request ", findLink(request), sender && [" by ", name(sender)])];
}

const gapNotice = (gaps, consequence) => gaps > 0 && notice("warn", `The history has ${plural(gaps, "gap")},`, `so ${consequence}.`);

function showNode({ node, entries, earlier, gaps, only, noHistory, now }) {
  const rows = entries.map((entry) => [[clock(entry.time), h("small", {}, relative(entry.time, now))],
    [told(entry), entry.kind === "freed" && entry.since && h("small", {}, `held for ${span((Date.parse(entry.time) - Date.parse(entry.since)) / 1000)}`)]]);
  const facts = node && [node.name !== node.id && node.name, node.instanceType, node.zone, node.addresses?.join(", ")].filter(Boolean).join(" · ");
  show(byId("about"), node ? [nodeState(node), " ", nodeUse(node), facts && muted(` · ${facts}`)] : muted("not in the group now"));
  show(byId("detail"), gapNotice(gaps, "changes may be missing"),
    card("timeline", "Timeline", only && muted("only the changes of ", name(only)),
      earlier > 0 && empty(`${plural(earlier, "earlier change")}: scaler-publisher history has them all.`),
      rows.length > 0 ? table([["When", "third"], ["Change", "main"]], rows) : empty(noHistory ?? "The history has nothing of this node.")));
}
