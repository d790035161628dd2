const FRAME_HEIGHT = 24;
/** Frames narrower than this share of the view are left out until it is zoomed. */
const NARROWEST_FRAME = 0.002;
const DEEPEST_FRAME = 200;

/** The call tree, each frame as wide as its count of the chosen event. */
function regionFrames() {
  const frames = report.nodes.map(regionRow);
  const roots = nest(frames);
  const { unit } = report.events[state.event] ?? {};
  for (const frame of frames.toReversed()) {
    const [total, exclusive] = frame.cells[state.event] ?? [];
    // An open or recursive region has no total of its own, but must span what is under it.
    const parts = frame.children.reduce((sum, child) => sum + child.weight, amountOf(exclusive) ?? 0);
    frame.weight = Math.max(amountOf(total) ?? 0, parts);
    frame.text = () => (frame.calls ? `${show(total, unit)} in ${show(frame.calls)} calls` : "no finished call");
  }
  return roots;
}

function sampledFrames(event) {
  const frames = event.frames.map(([at, depth, weight]) => {
    const name = sampled.names[at];
    return { name, label: name, depth, weight, children: [] };
  });
  const roots = nest(frames);
  for (const frame of frames.toReversed()) {
    if (frame.parent) frame.parent.weight += frame.weight;
    frame.text = () => `${show(frame.weight)} ${event.name}`;
  }
  return roots;
}

function hueOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + character.codePointAt(0)) % 9973;
  return 8 + (hash % 40);
}

class Flame {
  constructor() {
    this.caption = make("p", { class: "caption", "aria-live": "polite" });
    this.canvas = make("div");
    const sibling = (step) => {
      const row = this.drawn.filter((frame) => frame.level === this.selected.level);
      this.select(row[row.indexOf(this.selected) + step]);
    };
    const onkeydown = onKeys({
      ArrowLeft: () => sibling(-1),
      ArrowRight: () => sibling(1),
      ArrowUp: () => this.select(this.selected.parent),
      ArrowDown: () => this.select(this.drawn.find((frame) => frame.parent === this.selected)),
      Enter: () => this.zoom(this.selected),
      Escape: () => this.zoom(this.top),
    });
    const attributes = { class: "flame", role: "tree", "aria-label": "Flame view", "aria-activedescendant": "selected" };
    this.element = [this.caption, make("div", { ...attributes, tabindex: 0, onkeydown }, this.canvas)];
  }

  draw() {
    if (this.event !== state.event) {
      this.event = state.event;
      const samples = sampled?.events[state.event - report.events.length];
      const children = samples ? sampledFrames(samples) : regionFrames();
      const weight = children.reduce((sum, frame) => sum + frame.weight, 0);
      const text = () => (weight ? "Enter or a click zooms in, and Escape zooms out" : "nothing was counted");
      this.top = this.zoomed = this.selected = { name: "all", label: "all", weight, text, children };
      for (const frame of children) frame.parent = this.top;
    }
    const around = [];
    for (let frame = this.zoomed; frame; frame = frame.parent) around.unshift(frame);
    around.forEach((frame, level) => Object.assign(frame, { level, left: 0, width: 1 }));
    this.drawn = [...around.slice(0, -1), ...walk([this.zoomed], (frame) => this.placeChildren(frame))];
    this.canvas.replaceChildren(...this.drawn.map((frame) => this.box(frame)));
    const levels = this.drawn.reduce((most, frame) => Math.max(most, frame.level + 1), 0);
    this.canvas.style.height = `${levels * FRAME_HEIGHT}px`;
    this.select(this.selected);
  }

  placeChildren({ children, left, level }) {
    if (level - this.zoomed.level >= DEEPEST_FRAME) return [];
    const wide = children.filter((child) => child.weight / this.zoomed.weight >= NARROWEST_FRAME);
    for (const child of wide.sort((a, b) => b.weight - a.weight)) {
      Object.assign(child, { left, level: level + 1, width: child.weight / this.zoomed.weight });
      left += child.width;
    }
    return wide;
  }

  describe(frame) {
    const share = frame === this.top ? "" : `, ${showPercent(frame.weight / this.top.weight)}`;
    return `${frame.name}: ${frame.text()}${share}`;
  }

  box(frame) {
    const place = `left: ${100 * frame.left}%; width: ${100 * frame.width}%; top: ${frame.level * FRAME_HEIGHT}px`;
    const attributes = {
      class: isFound(frame.name) ? "frame" : "frame dim",
      role: "treeitem",
      "aria-level": frame.level + 1,
      style: `${place}; --hue: ${hueOf(frame.name)}`,
      title: this.describe(frame),
      onclick: () => this.zoom(frame),
    };
    return (frame.box = make("div", attributes, frame.label));
  }

  zoom(frame) {
    this.zoomed = this.selected = frame;
    this.draw();
  }

  select(frame) {
    if (!frame) return;
    this.selected.box.removeAttribute("aria-selected");
    this.selected.box.removeAttribute("id");
    this.selected = frame;
    Object.assign(frame.box, { id: "selected", ariaSelected: true });
    frame.box.scrollIntoView({ block: "nearest" });
    this.caption.textContent = this.describe(frame);
    showDetails(frame.region);
  }
}
