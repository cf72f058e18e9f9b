const chartRanges = { "15 min": 15 * 60e3, "1 h": 3600e3, "24 h": 24 * 3600e3, All: Infinity };
const chartFrame = { height: 210, top: 12, right: 14, bottom: 26, left: 42 };
const shortestSpan = 5e3;

// chartView.at is the moment being read off, if any. moments and timeAt describe the last drawing.
const chartView = { range: "All", at: null, moments: [], timeAt: () => null };

function chart(points, now, width) {
  const { height, top, right, bottom, left } = chartFrame;
  const end = Math.max(now, points.at(-1).t);
  const start = end - (chartView.range === "All" ? Math.max(end - points[0].t, shortestSpan) : chartRanges[chartView.range]);
  const shown = points.slice(Math.max(0, points.findLastIndex((p) => p.t <= start))).map((p) => ({ ...p, t: Math.max(p.t, start) }));
  const highest = Math.max(1, ...shown.flatMap((p) => [p.target, p.ready]));
  const step = roundStep(highest / 4);
  const steps = Math.floor(highest / step) + 1;
  const x = (t) => Math.round(left + ((t - start) / (end - start)) * (width - left - right));
  const y = (n) => Math.round(height - bottom - (n / (steps * step)) * (height - top - bottom));
  const stairs = (list, key) => list.map((p, i) => (i ? `H${x(p.t)}V${y(p[key])}` : `M${x(p.t)} ${y(p[key])}`)).join("") + `H${x(end)}`;

  chartView.moments = shown.map((p) => p.t);
  chartView.timeAt = (px) => Math.min(end, Math.max(shown[0].t, start + ((px - left) / (width - left - right)) * (end - start)));
  const at = chartView.at && Math.max(chartView.at, shown[0].t);
  const reading = at ? shown.findLast((p) => p.t <= at) : shown.at(-1);
  const counted = shown.filter((p) => p.ready >= 0);
  const labels = Math.max(1, Math.floor(width / 190));

  return [
    h("p", { id: "reading", class: "legend", "aria-live": at ? "polite" : "off" },
      h("span", { class: "key ready" }, `Ready ${reading.ready < 0 ? "unknown" : number(reading.ready)}`),
      h("span", { class: "key target" }, `Target ${number(reading.target)}`),
      muted(at ? new Date(at).toLocaleString() : "now")),
    svg("svg", { id: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", tabindex: 0,
      "aria-label": "Ready and target nodes over time. The left and right arrows step through the changes." },
      Array.from({ length: steps + 1 }, (_, i) => [
        svg("path", { class: "grid", d: `M${left} ${y(i * step) + 0.5}H${x(end)}` }),
        svg("text", { x: left - 8, y: y(i * step) + 4, "text-anchor": "end" }, number(i * step)),
      ]),
      Array.from({ length: labels + 1 }, (_, i) => {
        const t = start + ((end - start) * i) / labels;
        return svg("text", { x: x(t), y: height - 6, "text-anchor": i === 0 ? "start" : i === labels ? "end" : "middle" }, clockLabel(t, end - start));
      }),
      counted.length > 0 && [
        svg("path", { class: "area", d: `${stairs(counted, "ready")}V${y(0)}H${x(counted[0].t)}Z` }),
        svg("path", { class: "ready", d: stairs(counted, "ready") }),
      ],
      svg("path", { class: "target", d: stairs(shown, "target") }),
      at && svg("path", { class: "cursor", d: `M${x(at)} ${top}V${y(0)}` })),
  ];
}

// Gateways behind one address began watching at different times. Keeping the longest past holds the chart still.
function withEarlier(points, drawn) {
  const counted = points.filter((p) => p.ready >= 0);
  const joined = [...drawn.filter((p) => p.ready >= 0 && p.t < counted[0]?.t), ...counted];
  return [...points.filter((p) => p.ready < 0 && p.t < (joined[0]?.t ?? Infinity)), ...joined];
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, least)));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

function clockLabel(time, span) {
  const day = span >= 12 * 3600e3 ? { month: "short", day: "numeric" } : {};
  return new Date(time).toLocaleString([], { ...day, hour: "2-digit", minute: "2-digit", second: span < 600e3 ? "2-digit" : undefined, hourCycle: "h23" });
}

const rangeButtons = () =>
  h("div", { class: "ranges", role: "group", "aria-label": "Time range" }, Object.keys(chartRanges).map((range) =>
    h("button", { type: "button", "data-range": range, "aria-pressed": String(range === chartView.range) }, range)));

function watchChart(container, redraw) {
  const readAt = (at) => {
    if (at === chartView.at) return;
    chartView.at = at;
    redraw();
  };
  container.addEventListener("click", ({ target }) => {
    if (!target.dataset.range) return;
    chartView.range = target.dataset.range;
    redraw();
  });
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

