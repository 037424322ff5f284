// Paints the whole model small, beside the graph.

function drawOverview(graph) {
  const { nodes, wires, box, bounds } = graph;
  const canvas = byId("overview").firstElementChild;
  const { clientWidth: width, clientHeight: height } = byId("overview");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [across, down] = [width / bounds.width, height / bounds.height];
  const theme = getComputedStyle(document.documentElement);
  const paint = (some, colour, opacity, least) => {
    pen.fillStyle = theme.getPropertyValue(`--${colour}`);
    for (const node of some) {
      const [w, h] = [Math.max(node.width * across, 2 * least), Math.max(box.height * down, least)];
      pen.globalAlpha = opacity(node);
      pen.fillRect((node.x - bounds.left) * across - w / 2, (node.y - bounds.top) * down - h / 2, w, h);
    }
  };
  for (const place of [null, "device", "host"]) {
    paint(nodes.filter((node) => node.place === place), place ?? "wire", () => 0.5, 1);
  }
  paint(nodes.filter((node) => node.heat), "heat", (node) => node.heat, 2);
  for (const level of ["warning", "error"]) {
    paint(nodes.filter((node) => severity(node) === level), level, () => 1, 4);
  }
  paint([...graph.matches].map((index) => nodes[index]), "cut", () => 1, 2);
  pen.globalAlpha = 1;
  for (const wire of [...graph.cuts.flatMap((cut) => cut.wires), ...graph.picked]) {
    pen.fillRect(0, (nodes[wires[wire].node].y + box.pitch / 2 - bounds.top) * down, width, 1);
  }
}
