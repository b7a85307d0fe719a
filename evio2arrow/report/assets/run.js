const HISTOGRAMS = ["rate", "charge", "time"];
const LOW_HEIGHT = 190;

const only = (columns, places) =>
  Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, places.map((i) => values[i])]));
const channelsOf = (choice) => only(columnsOf("channels"), placesIn(columnsOf("channels"), choice));
const sum = (values) => values.reduce((total, value) => total + value, 0);

function describe(choice) {
  const { n_hits, rate_hz, status } = channelsOf(choice);
  const rate = rate_hz.some((value) => value !== null) ? [`${sum(rate_hz).toLocaleString("en", { maximumSignificantDigits: 4 })} Hz`] : [];
  return [`${sum(n_hits).toLocaleString("en")} hits`, ...rate, ...(choice.length === 3 ? status : [])].join(", ");
}

function show(choice, title) {
  const [ports, crate] = [columnsOf("ports"), channelsOf([choice[0]])];
  const values = (name) => data.series[name][choice.join("/")] ?? [];
  byId("chosen").textContent = describe(choice);
  return Promise.all([
    replace("ports", "ports", { ...ports, chosen: placesIn(ports, choice) }, subtitle()),
    replace("channels", "channels", { ...crate, chosen: choice.length > 1 ? placesIn(crate, choice) : [] }, titleOf(crate, [choice[0]])),
    ...HISTOGRAMS.map((name) => replace(`chosen-${name}`, name, { ...columnsOf(name), value: values(name) }, title)),
  ]);
}

async function drawExplorer() {
  await draw("ports", "ports");
  await draw("channels", "channels", channelsOf([columnsOf("channels").roc[0]]));
  for (const name of HISTOGRAMS) await draw(`chosen-${name}`, name, columnsOf(name), LOW_HEIGHT);
  for (const [id, depth] of [["ports", 1], ["channels", 3]]) {
    views[id].addEventListener("click", (_, item) => {
      if (Number.isInteger(item?.datum?.roc)) choose(LEVELS.slice(0, depth).map((name) => item.datum[name]));
    });
  }
  await explore(columnsOf("channels"), show);
}

await start(async () => {
  if (byId("whole")) for (const name of [...HISTOGRAMS, "hits_per_frame"]) await draw(`run-${name}`, name, columnsOf(name), LOW_HEIGHT);
  if (byId("explorer")) await drawExplorer();
});
