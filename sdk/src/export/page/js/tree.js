const ROW_HEIGHT = 26;
const DEEPEST_INDENT = 24;

/**
 * A table of nested rows that sorts, searches and folds. Only the rows in sight are in the document.
 *
 * `columnsOf()` gives each column's `title`, its `value(row)` to sort by and its `text(row)`.
 */
class Tree {
  constructor(label, roots, columnsOf, sortedBy) {
    Object.assign(this, { roots, columnsOf, sortedBy, isAscending: false });
    this.all = walk(roots);
    this.head = make("div", { class: "row head", role: "row" });
    this.body = make("div", { class: "rows", role: "rowgroup" });
    this.element = make("div", { class: "grid", role: "treegrid", "aria-label": label, tabindex: 0 }, this.head, this.body);
    this.element.onscroll = () => this.paint();
    const page = () => Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1;
    const keys = onKeys({
      ArrowDown: () => this.move(1),
      ArrowUp: () => this.move(-1),
      PageDown: () => this.move(page()),
      PageUp: () => this.move(-page()),
      End: () => this.move(Infinity),
      Home: () => this.move(-Infinity),
      ArrowRight: () => (this.isFolded(this.selected) ? this.fold(this.selected) : this.move(1)),
      ArrowLeft: () => (this.isFolded(this.selected) === false ? this.fold(this.selected) : this.select(this.selected?.parent)),
      Enter: () => this.fold(this.selected),
    });
    this.element.onkeydown = (event) => event.target === this.element && keys(event);
  }

  /** Undefined for a row with nothing to fold. A search opens all. */
  isFolded(row) {
    return row?.children.length && !state.search ? Boolean(row.isFolded) : undefined;
  }

  draw() {
    this.columns = this.columnsOf();
    this.element.style.setProperty("--columns", this.columns.length - 1);
    const header = ({ title }, at) => {
      const order = at !== this.sortedBy ? null : this.isAscending ? "ascending" : "descending";
      const button = make("button", { title: `Sort by ${title}`, onclick: () => this.sortBy(at) }, title);
      return make("div", { role: "columnheader", "aria-sort": order }, button);
    };
    this.head.replaceChildren(...this.columns.map(header));

    const { value } = this.columns[this.sortedBy];
    for (const row of this.all) Object.assign(row, { key: value(row), isKept: isFound(row.name) });
    for (const row of this.all.toReversed()) if (row.isKept && row.parent) row.parent.isKept = true;
    const sign = this.isAscending ? 1 : -1;
    // A row with no value comes last, in either order.
    const order = ({ key: a }, { key: b }) => (a == null) - (b == null) || sign * ((a > b) - (a < b));
    const arrange = (rows) => rows.filter((row) => row.isKept).sort(order);
    this.shown = walk(arrange(this.roots), (row) => (this.isFolded(row) ? [] : arrange(row.children)));
    if (!this.shown.includes(this.selected) || !isFound(this.selected.name)) {
      this.selected = this.shown.find((row) => isFound(row.name));
    }
    this.paint();
    showDetails(this.selected?.region);
  }

  paint() {
    const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 8);
    const rows = this.shown.slice(first, first + Math.ceil(innerHeight / ROW_HEIGHT) + 16);
    this.body.style.height = `${Math.max(1, this.shown.length) * ROW_HEIGHT}px`;
    this.body.style.paddingTop = `${Math.min(first, this.shown.length) * ROW_HEIGHT}px`;
    this.body.replaceChildren(...rows.map((row) => this.line(row)));
    if (!this.shown.length) this.body.append(make("p", { class: "caption" }, "Nothing to show."));
    this.element.setAttribute("aria-rowcount", this.shown.length + 1);
    this.element.setAttribute("aria-activedescendant", "selected");
  }

  line(row) {
    const isFolded = this.isFolded(row);
    const twisty = make("span", { class: "twisty", onclick: () => this.fold(row) });
    const label = make("span", { class: state.search && isFound(row.name) ? "found" : null }, row.label);
    const cells = this.columns.slice(1).map(({ text, share }) => {
      const bar = share ? { class: "share", style: `--share: ${100 * (share(row) || 0)}%` } : {};
      return make("div", { role: "gridcell", ...bar }, text(row));
    });
    const attributes = {
      id: row === this.selected ? "selected" : null,
      class: "row",
      role: "row",
      style: `--depth: ${Math.min(row.depth, DEEPEST_INDENT)}`,
      "aria-level": row.depth + 1,
      "aria-selected": row === this.selected,
      "aria-expanded": isFolded === undefined ? null : !isFolded,
      onclick: () => this.select(row),
    };
    return make("div", attributes, make("div", { role: "gridcell", title: row.name }, twisty, label), cells);
  }

  sortBy(at) {
    this.isAscending = at === this.sortedBy ? !this.isAscending : at === 0;
    this.sortedBy = at;
    this.draw();
    this.head.children[at].firstChild.focus();
  }

  fold(row) {
    if (!row) return;
    row.isFolded = !row.isFolded;
    this.draw();
  }

  move(rows) {
    const at = this.shown.indexOf(this.selected) + rows;
    this.select(this.shown[Math.max(0, Math.min(at, this.shown.length - 1))]);
  }

  select(row) {
    if (!row) return;
    this.selected = row;
    const top = this.shown.indexOf(row) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + 2 * ROW_HEIGHT - clientHeight));
    this.paint();
    showDetails(row.region);
  }
}

const nameColumn = (title) => ({ title, value: (row) => row.label.toLowerCase() });

/** Calls, then the total and exclusive count of the chosen event. */
function costColumns(rows) {
  const cellColumn = (title, side) => {
    const cell = (row) => row.cells?.[state.event]?.[side];
    const most = rows.reduce((most, row) => Math.max(most, amountOf(cell(row)) ?? 0), 0);
    return {
      title,
      value: (row) => amountOf(cell(row)),
      text: (row) => (row.calls ? show(cell(row), report.events[state.event].unit) : ""),
      share: (row) => amountOf(cell(row)) / most,
    };
  };
  const calls = { title: "calls", value: (row) => row.calls, text: (row) => (row.calls ? show(row.calls) : "") };
  return [calls, cellColumn("total", 0), cellColumn("exclusive", 1)];
}

function callTree() {
  const rows = report.nodes.map(regionRow);
  const perCall = Object.entries({ p50: 0, p99: 2, max: 3 }).map(([title, at]) => {
    const value = (row) => row.region.spreads[state.event]?.[0][at];
    return { title, value, text: (row) => show(value(row), report.events[state.event]?.unit) };
  });
  return new Tree("Call tree", nest(rows), () => [nameColumn("region"), ...costColumns(rows), ...perCall], 2);
}
