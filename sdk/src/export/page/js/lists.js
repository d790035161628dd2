/** Each thread, with the regions that it called. */
function threadList() {
  const rows = report.threads.flatMap(({ id, name, ended, rows }) => {
    const label = `${name || "unnamed"}${id ? ` (${id})` : ""}${ended ? ", ended" : ""}`;
    const isFolded = report.threads.length > 1 && rows.length > 12;
    const regions = rows.map((row) => ({ ...regionRow(row), depth: 1 }));
    return [{ label, name: label, depth: 0, isFolded, children: [] }, ...regions];
  });
  return new Tree("Threads", nest(rows), () => [nameColumn("thread and region"), ...costColumns(rows)], 3);
}

function sampleList(event) {
  const rows = event.rows.map(([exclusive, inclusive, samples, [thread, object, symbol]]) => {
    const label = `${symbol}  (${object}, ${thread})`;
    return { exclusive, inclusive, samples, label, name: label, depth: 0, children: [] };
  });
  const shareColumn = (title) => {
    const value = (row) => row[title];
    return { title, value, share: value, text: (row) => showPercent(row[title]) };
  };
  const samples = { title: "samples", value: (row) => row.samples, text: (row) => show(row.samples) };
  const columns = [nameColumn("symbol (object, thread)"), samples, shareColumn("exclusive"), shareColumn("inclusive")];
  const tree = new Tree("Samples", rows, () => columns, 2);
  const caption = make("p", { class: "caption" }, event.lines.join(" · "));
  return { element: [caption, tree.element], draw: () => tree.draw() };
}

const prose = (...children) => ({ element: make("div", { class: "prose", tabindex: 0 }, ...children), draw() {} });

/** Which bytes of a cache line each thread touched. */
function byteMap({ title, accesses }) {
  const bytes = accesses.some(([, offset]) => offset >= 64) ? 128 : 64;
  const strips = [...Map.groupBy(accesses, ([thread]) => thread)].map(([thread, own]) => {
    const isTouched = (at) => own.some(([, offset, size]) => at >= offset && at < offset + size);
    const cells = Array.from({ length: bytes }, (_, at) => make("i", { class: isTouched(at) ? "touched" : null, title: `byte ${at}` }));
    return make("div", { class: "bytes", style: `--bytes: ${bytes}` }, make("span", {}, thread), cells);
  });
  return [make("h3", {}, `Bytes touched in line ${title}`), ...strips];
}

const contentionView = ({ text, lines }) => prose(lines.slice(0, 8).flatMap(byteMap), make("pre", {}, text));

function noteList() {
  const marks = [
    "~ is an estimate from the calls or moments that were counted. ≥ is a part, as the event was not counted everywhere.",
    "* has several callers, and its p50, p99 and max are over all of them.",
  ];
  const keys = "Arrow keys move and fold, / searches, e picks the next event, and the digits pick a view.";
  const lines = [`Measured on ${report.machine}.`, ...report.notes, ...marks, keys];
  return prose(lines.map((line) => make("p", {}, line)));
}
