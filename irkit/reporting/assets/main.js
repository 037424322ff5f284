// Joins the graph, the panel, the plots and the tables.

const report = JSON.parse(byId("data").textContent);
const graph = new Graph(report.graph);
const camera = new Camera(graph, (target) => {
  const { node, cut } = target.closest("[data-node], [data-cut]")?.dataset ?? {};
  if (node) select(Number(node));
  if (cut) chooseCut(Number(cut));
});
const nodeNamed = new Map(graph.nodes.map((node, index) => [node.name, index]));
const cutButtons = [...document.querySelectorAll(".cut-label")];

function select(index) {
  graph.select(index);
  showDetails(graph.nodes[index], report.tables, reveal);
}

function reveal(index) {
  select(index);
  camera.show(graph.nodes[index]);
}

function revealLayer(name) {
  if (!nodeNamed.has(name)) return;
  byId("explorer").scrollIntoView({ block: "nearest" });
  reveal(nodeNamed.get(name));
}

function chooseCut(index) {
  graph.chooseCut(index);
  cutButtons.forEach((button, position) => button.setAttribute("aria-pressed", position === index));
  if (graph.selected !== null) select(graph.selected);
}

// Typing goes to the first match, and Enter to the next.
function followSearch(input) {
  let [found, at] = [[], 0];
  const show = () => {
    byId("matches").textContent = found.length ? `${at + 1} of ${found.length}` : input.value && "No match";
    if (found.length) reveal(found[at]);
  };
  input.addEventListener("input", () => {
    [found, at] = [graph.search(input.value), 0];
    show();
  });
  input.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !found.length) return;
    at = (at + found.length + (event.shiftKey ? -1 : 1)) % found.length;
    show();
  });
}

const layerLink = (name) => (nodeNamed.has(name) ? link(name, () => revealLayer(name)) : name);
byId("charts").append(...report.charts.map((chart) => chartCard(chart, revealLayer)));
byId("tables").append(...report.tables.map((table) => new TableCard(table, layerLink).element));
followSearch(byId("search"));
cutButtons.forEach((button, index) =>
  button.addEventListener("click", () => {
    chooseCut(index);
    if (graph.cuts[index].nodes.length) camera.show(graph.nodes[graph.cuts[index].nodes[0]]);
  }),
);
document.addEventListener("click", (event) => event.target.matches(".copy") && copyCommand(event.target));
addEventListener("resize", () => {
  graph.drawOverview();
  camera.zoom(1);
});

if (graph.cuts.length) chooseCut(0);
if (report.graph.focus !== null) reveal(report.graph.focus);
else if (graph.nodes.length) camera.show(graph.nodes[0]);
