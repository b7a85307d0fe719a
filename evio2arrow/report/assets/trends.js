const QUANTITIES = Object.keys(data.specs);

// A line for each port of a ROC, for each channel of a port, or for the one channel.
function linesOf(name, choice) {
  const levels = LEVELS.slice(0, choice.length + 1);
  const keyOf = (i) => levels.map((level) => data.channels[level][i]).join("/");
  const labelAt = (i) => `${levels.at(-1)} ${labelOf(data.channels, levels.at(-1), i)}`;
  const lines = new Map(placesIn(data.channels, choice).map((i) => [keyOf(i), labelAt(i)]));
  return { run: data.runs, line: [...lines.values()], values: [...lines.keys()].map((key) => data.series[name][key]) };
}

const show = (choice, title) => Promise.all(QUANTITIES.map((name) => replace(`chosen-${name}`, name, linesOf(name, choice), title)));

await start(async () => {
  if (byId("whole")) for (const name of QUANTITIES) await draw(`crates-${name}`, name);
  if (!byId("explorer")) return;
  for (const name of QUANTITIES) await draw(`chosen-${name}`, name, linesOf(name, [data.channels.roc[0]]));
  await explore(data.channels, show);
});
