const seriesColours = 6;

const hours = (seconds) => (seconds > 0 && seconds < 36 ? "< 0.01" : (seconds / 3600).toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 }));
const money = (cost) => cost.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// bars stacks each bucket's series, as the mean number of nodes.
function bars(series, from, step, width) {
  const { height, top, right, bottom, left } = chartFrame;
  const count = series[0].buckets.length;
  const mean = (list, i) => sum(list.map((s) => s.buckets[i])) / (step / 1000);
  const highest = Math.max(...series[0].buckets.map((_, i) => mean(series, i)));
  const rise = highest < 1 ? 10 ** Math.floor(Math.log10(highest || 1)) * 2.5 : roundStep(highest / 4);
  const steps = Math.floor(highest / rise) + 1;
  const x = (i) => left + (i / count) * (width - left - right);
  const y = (n) => height - bottom - (n / (steps * rise)) * (height - top - bottom);
  return svg("svg", { id: "bars", class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Mean nodes over time, by source. The table below has the totals." },
    axes({ width, steps, step: rise, y, start: from, end: from + count * step }),
    series.map((s, k) => s.buckets.map((seconds, i) => {
      const [low, high] = [y(mean(series.slice(0, k), i)), y(mean(series.slice(0, k + 1), i))];
      return seconds > 0 && svg("rect", { class: s.colour, x: x(i) + 0.5, width: x(1) - x(0) - 1, y: high, height: low - high },
        svg("title", {}, `${s.key}: ${hours(seconds)} node-hours from ${new Date(from + i * step).toLocaleString()}`));
    })));
}

function showUsage({ range, from, step, series, gaps, only, noHistory }, { group }) {
  series.forEach((s, i) => (s.colour = `series-${s.idle ? "idle" : i < seriesColours ? i : "rest"}`));
  const priced = series.some((s) => s.cost > 0);
  const row = (label, list) => [label, hours(sum(list.flatMap((s) => s.buckets))), ...(priced ? [money(sum(list.map((s) => s.cost)))] : [])];
  const sourceRow = (s) => row([h("span", { class: `swatch ${s.colour}` }, name(s.key)), s.idle && h("small", {}, "booting, spare, warm or leaving")], [s]);
  const [held, idle] = [series.filter((s) => !s.idle), series.filter((s) => s.idle)];
  show(byId("detail"), gapNotice(gaps, "these figures may be too low"),
    card("usage", "Nodes in use, by source", rangeLinks(chartRanges, range, (range) => address("/usage", { group, range })),
      series.length === 0 ? empty(noHistory ?? "No node ran in this time.") : [
        bars(series, from, step, plotWidth()),
        table([["Source", "main"], ["Node-hours", "figure"], ...(priced ? [["Estimated cost", "figure"]] : [])],
          [...held.map(sourceRow), ...(idle.length > 0 ? [row(muted("Held"), held), ...idle.map(sourceRow)] : []), row(h("strong", {}, "Total"), series)]),
      ],
      only && empty(["Only what ", name(only), " used, and all of any group that it is an admin of."])));
}
