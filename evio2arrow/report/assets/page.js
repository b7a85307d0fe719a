// The charts are defined in report/charts/. Choosing a channel only hands them other lists of numbers.
const byId = (id) => document.getElementById(id);
const { specs, style, series } = JSON.parse(byId("data").textContent);
const HISTOGRAMS = ["rate", "charge", "time"];
const LEVELS = ["roc", "port", "channel"];
const views = (window.views = {});

const columnsOf = (name) => specs[name].datasets[specs[name].data.name][0];
const placesIn = (columns, choice) =>
  [...columns.roc.keys()].filter((i) => choice.every((value, level) => (columns[LEVELS[level]]?.[i] ?? value) === value));
const only = (columns, places) =>
  Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, places.map((i) => values[i])]));
const crateOf = ([roc]) => only(columnsOf("channels"), placesIn(columnsOf("channels"), [roc]));
const sum = (values) => values.reduce((total, value) => total + value, 0);

async function draw(id, name, columns = columnsOf(name), height = specs[name].height) {
  const spec = {
    ...specs[name],
    height,
    width: "container",
    autosize: { type: "fit-x", contains: "padding", resize: true },
    datasets: { [specs[name].data.name]: [columns] },
  };
  views[id] = (await vegaEmbed(byId(id), spec, { config: style, actions: false, renderer: "svg" })).view;
}

// Vega tags each row that it sees, and would take a copy with that tag for the old row.
const replace = (id, name, columns) => views[id].data(specs[name].data.name, [structuredClone(columns)]).runAsync();

// The choice is kept in the address, as in report.html#7/3/12, so that a logbook can link to a channel.
function choiceInAddress() {
  const choice = location.hash.match(/^#\d+(\/\d+){0,2}$/) ? location.hash.slice(1).split("/").map(Number) : [];
  const channels = columnsOf("channels");
  return choice.length && placesIn(channels, choice).length ? choice : [channels.roc[0]];
}

function fillMenus(choice) {
  const channels = columnsOf("channels");
  LEVELS.forEach((name, level) => {
    const label = (i) => (name === "port" && channels.slot[i] ? `${channels.port[i]} (slot ${channels.slot[i]})` : channels[name][i]);
    const places = level <= choice.length ? placesIn(channels, choice.slice(0, level)) : [];
    const options = [...new Map(places.map((i) => [channels[name][i], label(i)]))].map(([value, text]) => new Option(text, value));
    byId(name).replaceChildren(...(level ? [new Option("all", "")] : []), ...options);
    byId(name).value = choice[level] ?? "";
    byId(name).disabled = !places.length;
  });
}

function describe(choice) {
  const { n_hits, rate_hz, status } = only(columnsOf("channels"), placesIn(columnsOf("channels"), choice));
  const rate = rate_hz.some((value) => value !== null) ? [`${sum(rate_hz).toLocaleString("en", { maximumSignificantDigits: 4 })} Hz`] : [];
  return [`${sum(n_hits).toLocaleString("en")} hits`, ...rate, ...(choice.length === 3 ? status : [])].join(", ");
}

async function show(choice) {
  const ports = columnsOf("ports");
  const crate = crateOf(choice);
  const key = choice.join("/");
  fillMenus(choice);
  byId("chosen").textContent = describe(choice);
  byId("channels").previousElementSibling.querySelector("small").textContent = `ROC ${choice[0]}`;
  await Promise.all([
    replace("ports", "ports", { ...ports, chosen: placesIn(ports, choice) }),
    replace("channels", "channels", { ...crate, chosen: choice.length > 1 ? placesIn(crate, choice) : [] }),
    ...HISTOGRAMS.map((name) => replace(`chosen-${name}`, name, { ...columnsOf(name), value: series[name][key] ?? [] })),
  ]);
  document.body.dataset.shown = key;
}

function choose(choice) {
  history.replaceState(null, "", `#${choice.join("/")}`);
  return show(choice);
}

async function explore() {
  await draw("ports", "ports");
  await draw("channels", "channels", crateOf(choiceInAddress()));
  for (const name of HISTOGRAMS) await draw(`chosen-${name}`, name, columnsOf(name), 190);
  for (const [id, depth] of [["ports", 1], ["channels", 3]]) {
    views[id].addEventListener("click", (_, item) => {
      if (Number.isInteger(item?.datum?.roc)) choose(LEVELS.slice(0, depth).map((name) => item.datum[name]));
    });
  }
  LEVELS.forEach((name, level) =>
    byId(name).addEventListener("change", () =>
      choose(LEVELS.slice(0, level + 1).map((id) => byId(id).value).filter(Boolean).map(Number)),
    ),
  );
  const follow = () => {
    if (location.hash) byId("explorer").scrollIntoView();
    return show(choiceInAddress());
  };
  addEventListener("hashchange", follow);
  // A link to what is already chosen changes no address.
  addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && follow());
  await follow();
}

for (const name of [...HISTOGRAMS, "hits_per_frame"]) await draw(`run-${name}`, name, columnsOf(name), 190);
if (byId("explorer")) await explore();
document.body.dataset.ready = "yes";
