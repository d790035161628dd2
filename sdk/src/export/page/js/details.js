/** The panel that tells of one region, over all its callers. */
function showDetails(region) {
  const panel = byId("details");
  if (!region) return panel.replaceChildren(make("p", { class: "faint" }, "Select a region."));
  const metrics = region.metrics.map(([name, value]) => `${name} ${value}`);
  const calls = `${showCount(region.calls)} ${region.calls === 1 ? "call" : "calls"}`;
  const why = region.tail && `${region.tail[0].toUpperCase()}${region.tail.slice(1)}.`;
  const parts = [
    make("h2", {}, region.name),
    make("p", { class: "faint" }, [calls, ...metrics].join(" · ")),
    why && make("p", { class: "why" }, why),
    histogram(region.spreads[state.event], report.events[state.event]),
    quantiles(region),
    slowestCalls(region),
  ];
  panel.replaceChildren(...parts.flat().filter(Boolean));
}

function histogram(spread, event) {
  if (!spread) return null;
  const [, low, high, bins] = spread;
  const isLinear = high - low + 1 === bins.length;
  const edge = (at) => Math.round(isLinear ? low + at : (low + 1) * ((high + 1) / (low + 1)) ** (at / bins.length) - 1);
  const tallest = Math.max(...bins);
  const bars = bins.map((calls, at) =>
    make("div", {
      style: `height: ${calls ? Math.max(3, (100 * calls) / tallest) : 0}%`,
      title: `${showCount(calls)} from ${show(edge(at), event.unit)}`,
    }),
  );
  const ticks = isLinear ? [...new Set([low, high])] : [low, edge(bins.length / 2), high];
  return [
    make("h3", {}, `Calls by ${event.name}${isLinear ? "" : ", on a log scale"}`),
    make("div", { class: "histogram", role: "img", "aria-label": "A histogram of the table below" }, bars),
    make("div", { class: "axis" }, ticks.map((tick) => make("span", {}, show(tick, event.unit)))),
  ];
}

function table(heading, headers, rows) {
  const head = make("tr", {}, headers.map((header) => make("th", {}, header)));
  return [make("h3", {}, heading), make("div", { class: "scroll" }, make("table", {}, head, rows))];
}

const tableRow = (cells, attributes) => make("tr", attributes, cells.map((cell) => make("td", {}, cell)));

/** The events that a region has counts of, each with its place in every list. */
const eventsOf = (region) => report.events.map((event, at) => ({ ...event, at })).filter(({ at }) => region.spreads[at]);

function quantiles(region) {
  const rows = eventsOf(region).map(({ name, unit, at }) =>
    tableRow([name, ...region.spreads[at][0].map((count) => show(count, unit))]),
  );
  return rows.length ? table("Per call", ["", "p50", "p90", "p99", "max"], rows) : null;
}

function slowestCalls(region) {
  if (!region.slowest.length) return null;
  const events = eventsOf(region);
  const typical = events.map(({ unit, at }) => show(region.spreads[at][0][0], unit));
  const rows = region.slowest.map(([thread, start, counts]) => {
    const cells = events.map(({ unit, at }) => show(counts[at], unit));
    return tableRow([`at ${show(start, "nanoseconds")}`, ...cells], { title: `thread ${thread}` });
  });
  const headers = ["", ...events.map(({ name }) => name)];
  return table("The slowest calls", headers, [tableRow(["median", ...typical], { class: "typical" }), ...rows]);
}
