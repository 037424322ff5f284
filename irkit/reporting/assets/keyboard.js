// Moves from layer to layer, picks and zooms by the keyboard.

const PAN_STEP = 80;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The nearest row wins, and within it the nearest place.
function nearest(graph, candidates, { x, y }) {
  const [across, down] = [(index) => Math.abs(graph.nodes[index].x - x), (index) => Math.abs(graph.nodes[index].y - y)];
  return candidates.sort((one, other) => down(one) - down(other) || across(one) - across(other))[0];
}

// Up and down follow the wires. Left and right stay in the row.
function nodeTowards(graph, [right, down]) {
  const here = graph.nodes[graph.selected];
  if (down) return nearest(graph, down > 0 ? graph.readers(graph.selected) : graph.producers(graph.selected), here);
  const isBeside = ({ x, y }) => y === here.y && Math.sign(x - here.x) === right;
  return nearest(graph, [...graph.nodes.keys()].filter((index) => isBeside(graph.nodes[index])), here);
}

function followKeys(graph, camera, picks, select) {
  const step = (direction) => {
    const next = graph.selected === null ? nearest(graph, [...graph.nodes.keys()], camera.middle) : nodeTowards(graph, direction);
    if (next === undefined) return;
    select(next);
    camera.keepInSight(graph.nodes[next]);
  };
  const pan = ([right, down]) => camera.move(camera.x - PAN_STEP * right, camera.y - PAN_STEP * down);
  const pick = () => {
    if (graph.selected === null) return;
    picks.toggle(graph.nodes[graph.selected].outputs);
    camera.keepInSight(graph.nodes[graph.selected]); // the command may have taken its place
  };
  const inGraph = {
    Enter: pick,
    " ": pick,
    "+": () => camera.zoom(ZOOM_STEP),
    "=": () => camera.zoom(ZOOM_STEP),
    "-": () => camera.zoom(1 / ZOOM_STEP),
    f: () => camera.fit(),
    Escape: () => select(null),
  };

  const actionFor = ({ key, shiftKey, target }) => {
    if (key === "/" && !target.matches("input")) return () => byId("search").select();
    if (target === byId("graph")) return key in DIRECTIONS ? () => (shiftKey ? pan : step)(DIRECTIONS[key]) : inGraph[key];
    return key === "Escape" && target.closest("#explorer") && focusGraph;
  };
  document.addEventListener("keydown", (event) => {
    const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionFor(event);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
