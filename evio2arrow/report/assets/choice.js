// A choice is a ROC, a port of it and a channel of that, or the first of these. It is kept in the address, as in
// #7/3/12 or #7/slot9/12, so that a logbook can link to it and the browser can go back to it.
// `channels` has the lists roc, port, slot and channel.
const LEVELS = ["roc", "port", "channel"];
const LEVEL_NAMES = { roc: "ROC", port: "port", slot: "slot", channel: "channel" };

const placesIn = (columns, choice) =>
  [...columns.roc.keys()].filter((i) => choice.every((value, level) => (columns[LEVELS[level]]?.[i] ?? value) === value));
const labelOf = (channels, name, i) => channels[name][i] + (name === "port" && channels.slot[i] ? ` (slot ${channels.slot[i]})` : "");
const titleOf = (channels, choice) =>
  subtitle(...LEVELS.slice(0, choice.length).map((name) => `${LEVEL_NAMES[name]} ${labelOf(channels, name, placesIn(channels, choice)[0])}`));

// As much of the address as there is, and what is wrong with the rest.
function readAddress(channels) {
  const match = location.hash.match(/^#(\d+)(?:\/(slot)?(\d+)(?:\/(\d+))?)?\/?$/);
  if (!match) return [[], location.hash && `${location.hash} is no address such as #7/3/12 or #7/slot9/12.`];
  const choice = [];
  for (const [name, wanted] of [["roc", match[1]], [match[2] ?? "port", match[3]], ["channel", match[4]]]) {
    if (wanted === undefined) break;
    const place = placesIn(channels, choice).find((i) => channels[name][i] === Number(wanted));
    if (place === undefined) {
      const lacking = `${LEVEL_NAMES[name]} ${wanted}${choice.length < 2 ? " with an fADC250" : ""}`;
      return [choice, `There is no ${lacking} in ${titleOf(channels, choice)}.`];
    }
    choice.push(channels[LEVELS[choice.length]][place]);
  }
  return [choice, ""];
}

function fillMenus(channels, choice) {
  LEVELS.forEach((name, level) => {
    const places = level <= choice.length ? placesIn(channels, choice.slice(0, level)) : [];
    const labels = new Map(places.map((i) => [channels[name][i], labelOf(channels, name, i)]));
    byId(name).replaceChildren(...(level ? [new Option("all", "")] : []), ...[...labels].map(([value, text]) => new Option(text, value)));
    byId(name).value = choice[level] ?? "";
    byId(name).disabled = !places.length;
  });
}

const choose = (choice) => (location.hash = choice.join("/"));

async function explore(channels, show) {
  async function follow() {
    const [found, problem] = readAddress(channels);
    const choice = found.length ? found : [channels.roc[0]];
    Object.assign(byId("unknown"), { hidden: !problem, textContent: `${problem} Shown instead: ${titleOf(channels, choice)}.` });
    fillMenus(channels, choice);
    await show(choice, titleOf(channels, choice));
    document.body.dataset.shown = choice.join("/");
  }
  LEVELS.forEach((name, level) =>
    byId(name).addEventListener("change", () => choose(LEVELS.slice(0, level + 1).map((id) => byId(id).value).filter(Boolean))),
  );
  addEventListener("hashchange", follow);
  addEventListener("click", ({ target }) => target.hash && byId("explorer").scrollIntoView());
  await follow();
}

