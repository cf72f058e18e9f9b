const chartRanges = ["15m", "1h", "24h", "7d", "30d"];
const chartFrame = { height: 210, top: 12, right: 14, bottom: 26, left: 42 };
const shortestSpan = 5e3;

// chartView.at is the moment being read off, if any. moments and timeAt describe the last drawing.
const chartView = { at: null, moments: [], timeAt: () => null };

// A point with gap set begins a time of which the history knows nothing, and no line is drawn through it.
function chart(points, now, width) {
  const { height, top, right, bottom, left } = chartFrame;
  const end = Math.max(now, points.at(-1).t);
  const start = Math.min(points[0].t, end - shortestSpan);
  const highest = Math.max(1, ...points.flatMap((p) => [p.target, p.ready]));
  const step = roundStep(highest / 4);
  const steps = Math.floor(highest / step) + 1;
  const x = (t) => Math.round(left + ((t - start) / (end - start)) * (width - left - right));
  const y = (n) => Math.round(height - bottom - (n / (steps * step)) * (height - top - bottom));
  const runs = [[]];
  for (const p of points) {
    runs.at(-1).push(p);
    if (p.gap) runs.push([]);
  }
  const known = runs.filter((run) => run.length > 0 && !run[0].gap);
  const stairs = (run, key) => run.map((p, i) => (i ? `H${x(p.t)}${p.gap ? "" : `V${y(p[key])}`}` : `M${x(p.t)} ${y(p[key])}`)).join("") +
    (run.at(-1).gap ? "" : `H${x(end)}`);

  chartView.moments = points.map((p) => p.t);
  chartView.timeAt = (px) => Math.min(end, Math.max(points[0].t, start + ((px - left) / (width - left - right)) * (end - start)));
  const at = chartView.at && Math.max(chartView.at, points[0].t);
  const reading = at ? points.findLast((p) => p.t <= at) : points.at(-1);

  return [
    h("p", { id: "reading", class: "legend", "aria-live": at ? "polite" : "off" },
      h("span", { class: "key ready" }, `Ready ${reading.gap ? "unknown" : number(reading.ready)}`),
      h("span", { class: "key target" }, `Target ${reading.gap ? "unknown" : number(reading.target)}`),
      muted(at ? new Date(at).toLocaleString() : "now")),
    svg("svg", { id: "chart", class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", tabindex: 0,
      "aria-label": "Ready and target nodes over time. The left and right arrows step through the changes." },
      axes({ width, steps, step, y, start, end }),
      known.map((run) => [
        svg("path", { class: "area", d: `${stairs(run, "ready")}V${y(0)}H${x(run[0].t)}Z` }),
        svg("path", { class: "ready", d: stairs(run, "ready") }),
        svg("path", { class: "target", d: stairs(run, "target") }),
      ]),
      at && svg("path", { class: "cursor", d: `M${x(at)} ${top}V${y(0)}` })),
  ];
}

function axes({ width, steps, step, y, start, end }) {
  const { height, right, left } = chartFrame;
  const labels = Math.max(1, Math.floor(width / 190));
  return [
    Array.from({ length: steps + 1 }, (_, i) => [
      svg("path", { class: "grid", d: `M${left} ${Math.round(y(i * step)) + 0.5}H${width - right}` }),
      svg("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, number(i * step)),
    ]),
    Array.from({ length: labels + 1 }, (_, i) =>
      svg("text", { x: left + ((width - left - right) * i) / labels, y: height - 6, "text-anchor": i === 0 ? "start" : i === labels ? "end" : "middle" },
        clockLabel(start + ((end - start) * i) / labels, end - start))),
  ];
}

const plotWidth = () => Math.max(200, byId("detail").clientWidth - 34);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

function clockLabel(time, span) {
  const day = span >= 12 * 3600e3 ? { month: "short", day: "numeric" } : {};
  return new Date(time).toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: span < 600e3 ? "2-digit" : undefined, hourCycle: "h23" });
}

function watchChart(container, redraw) {
  const readAt = (at) => {
    if (at === chartView.at) return;
    chartView.at = at;
    redraw();
  };
  container.addEventListener("pointermove", ({ target, clientX }) => {
    const drawing = target.closest("#chart");
    readAt(drawing && chartView.timeAt(clientX - drawing.getBoundingClientRect().left));
  });
  container.addEventListener("pointerleave", () => readAt(null));
  container.addEventListener("focusout", () => readAt(null));
  container.addEventListener("keydown", ({ target, key }) => {
    if (target.id !== "chart") return;
    const { moments } = chartView;
    const from = chartView.at ?? Infinity;
    if (key === "ArrowLeft") readAt(moments.findLast((t) => t < from) ?? moments[0]);
    if (key === "ArrowRight") readAt(moments.find((t) => t > from) ?? null);
  });
}

