// Joins the graph, the panel, the plots and the tables.

const report = JSON.parse(byId("data").textContent);
const graph = new Graph(report.graph);
const camera = new Camera(graph, onGraphClick);
const picks = new Picks(graph, report.graph.cutCommand, followLink);
const details = new Details(graph, picks, report.tables, followLink);
const nodeNamed = new Map(graph.nodes.map((node, index) => [node.name, index]));
const cutButtons = [...document.querySelectorAll(".cut-label")];

function onGraphClick(target) {
  const { node, source, wire, cut } = target.closest("[data-node], [data-source], [data-wire], [data-cut]")?.dataset ?? {};
  if (node ?? source) inspect(Number(node ?? source));
  if (wire) picks.toggle([Number(wire)]);
  if (cut) chooseCut(Number(cut));
}

function select(index) {
  graph.select(index);
  details.show(index);
}

// In a narrow window the details lie below the graph, and the two together fill the screen.
function inspect(index) {
  select(index);
  for (const id of ["viewer", "details"]) byId(id).scrollIntoView({ block: "nearest" });
}

function reveal(index) {
  inspect(index);
  camera.show(graph.nodes[index]);
}

// The keys carry on from the layer that a link led to.
function followLink(index) {
  reveal(index);
  focusGraph();
}

function revealLayer(name) {
  if (nodeNamed.has(name)) followLink(nodeNamed.get(name));
}

function chooseCut(index) {
  graph.chooseCut(index);
  cutButtons.forEach((button, position) => button.setAttribute("aria-pressed", position === index));
  details.show(graph.selected);
}

function showCut(index) {
  chooseCut(index);
  byId("viewer").scrollIntoView({ block: "nearest" });
  const [first] = graph.cuts[index].wires;
  if (first !== undefined) camera.show(graph.nodes[graph.wires[first].node]);
}

const layerLink = (name) => (nodeNamed.has(name) ? link(name, () => revealLayer(name)) : name);
byId("charts").append(...report.charts.map((chart) => chartCard(chart, revealLayer)));
byId("tables").append(...report.tables.map((table) => new TableCard(table, graph.types, layerLink).element));
followSearch(graph, reveal);
followKeys(graph, camera, picks, inspect);
cutButtons.forEach((button, index) => button.addEventListener("click", () => showCut(index)));
document.addEventListener("click", (event) => event.target.matches(".copy") && copyCommand(event.target));
graph.addEventListener("restyle", () => drawOverview(graph));
new ResizeObserver(() => drawOverview(graph)).observe(byId("overview"));

if (graph.cuts.length) chooseCut(0);
select(report.graph.focus);
camera.start();
