const sampledEvents = sampled?.events ?? [];
const counted = report.events.map(({ name }) => name);
const allEvents = [...counted, ...sampledEvents.map(({ name }) => `${name} (sampled)`)];

/** Each is built when it is first opened. `events` are those that it can show. */
const views = [
  { title: "Call tree", build: callTree, events: counted },
  { title: "Flame", build: () => new Flame(), events: allEvents },
  { title: "Threads", build: threadList, events: counted },
  ...sampledEvents.map((event) => ({ title: `Samples of ${event.name}`, build: () => sampleList(event) })),
  sampled?.contention && { title: "Contention", build: () => contentionView(sampled.contention), isProse: true },
  { title: `Notes${report.notes.length ? ` (${report.notes.length})` : ""}`, build: noteList, isProse: true },
].filter(Boolean);
let current;

function draw() {
  byId("details").hidden = !current.events || state.event >= counted.length;
  current.built.draw();
}

function openView(view) {
  current = view;
  for (const other of views) Object.assign(other.tab, { ariaSelected: other === view, tabIndex: other === view ? 0 : -1 });
  if (view.events && state.event >= view.events.length) state.event = 0;
  byId("event").replaceChildren(...(view.events ?? []).map((name) => make("option", {}, name)));
  byId("event").selectedIndex = state.event;
  byId("event-label").hidden = !view.events?.length;
  byId("search").hidden = Boolean(view.isProse);
  view.built ??= view.build();
  byId("view").replaceChildren(...[view.built.element].flat());
  draw();
}

function pickEvent(at) {
  byId("event").selectedIndex = state.event = at;
  draw();
}

const focusView = () => byId("view").querySelector("[tabindex]").focus({ focusVisible: false });

function openTab(step) {
  openView(views.at((views.indexOf(current) + step) % views.length));
  current.tab.focus();
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const shortcuts = { "/": () => byId("search").select(), e: () => current.events?.length && pickEvent((state.event + 1) % current.events.length) };
views.forEach((view, at) => {
  view.tab = make("button", { role: "tab", "aria-controls": "view", onclick: () => openView(view) }, view.title);
  shortcuts[at + 1] = () => (openView(view), focusView());
});
document.onkeydown = (event) => !event.target.matches?.("input, select") && onKeys(shortcuts)(event);

document.title = byId("title").textContent = title;
byId("heading").textContent = report.heading;
byId("theme").onclick = switchTheme;
byId("tabs").append(...views.map((view) => view.tab));
byId("tabs").onkeydown = onKeys({ ArrowLeft: () => openTab(-1), ArrowRight: () => openTab(1) });
byId("event").onchange = ({ target }) => pickEvent(target.selectedIndex);
byId("search").onkeydown = onKeys({ ArrowDown: focusView, Enter: focusView });
byId("search").oninput = ({ target }) => {
  state.search = target.value.trim().toLowerCase();
  byId("view").querySelector("[tabindex]").scrollTop = 0;
  draw();
};
onresize = draw;

// With no regions, the page is about what was sampled.
openView(views[report.nodes.length ? 0 : 3]);
focusView();
