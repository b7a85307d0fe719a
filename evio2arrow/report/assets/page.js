// The charts are defined in report/charts/. A page only hands them other lists of numbers, and another subtitle.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { subject, selection, refresh } = document.body.dataset;
const views = (window.views = {});

const columnsOf = (name) => data.specs[name].datasets[data.specs[name].data.name][0];
const subtitle = (...parts) => [subject, ...parts, ...(selection ? [`only ${selection}`] : [])].join(", ");

async function draw(id, name, columns = columnsOf(name), height = data.specs[name].height) {
  const spec = {
    ...data.specs[name],
    height,
    width: "container",
    autosize: { type: "fit-x", contains: "padding", resize: true },
    params: [{ name: "subject", value: subtitle() }],
    datasets: { [data.specs[name].data.name]: [columns] },
  };
  spec.title = { ...spec.title, limit: { expr: "containerSize()[0] - 12" } };
  views[id] = (await vegaEmbed(byId(id), spec, { config: data.style, actions: false, renderer: "svg" })).view;
  byId(id).nextElementSibling.addEventListener("click", () => save(views[id], name));
}

async function save(view, name) {
  const stem = view.signal("subject").toLowerCase().replace(/ \(.*?\)/, "").replaceAll(", ", "_").replace(/[^\w.-]/g, "");
  Object.assign(document.createElement("a"), { href: await view.toImageURL("png", 2), download: `${stem}_${name}.png` }).click();
}

// Vega tags each row that it sees, and would take a copy with that tag for the old row.
const replace = (id, name, columns, title) =>
  views[id].signal("subject", title).data(data.specs[name].data.name, [structuredClone(columns)]).runAsync();

const folds = [...document.querySelectorAll("details")];
const foldStates = () => Object.fromEntries(folds.map((fold) => [fold.id, fold.open]));
const restoreFolds = (states) => folds.forEach((fold) => (fold.open = states[fold.id] ?? fold.open));

addEventListener("beforeprint", () => {
  const before = foldStates();
  folds.forEach((fold) => (fold.open = true));
  addEventListener("afterprint", () => restoreFolds(before), { once: true });
});

// The browser's own return to the reader's place would come before the charts have their heights.
async function start(drawAll) {
  const place = history.state;
  history.replaceState(null, "");
  restoreFolds(place?.folds ?? {});
  await drawAll();
  if (place) scrollTo(0, place.top);
  else if (location.hash) byId("explorer")?.scrollIntoView();
  document.body.dataset.ready = "yes";
  if (refresh) setTimeout(reload, 1000 * refresh);
}

function reload() {
  history.replaceState({ top: scrollY, folds: foldStates() }, "");
  location.reload();
}

