// Draws the boxes, wires and cuts, and the overview beside them.

const LABEL_LENGTH = 27;
const CUT_OVERHANG = 14;
const BAND_ROWS = 8;

// The end of a long name tells more than its start.
const ending = (text, length) => (text.length > length ? "\u2026" + text.slice(1 - length) : text);
const beginning = (text, length) => (text.length > length ? text.slice(0, length - 1) + "\u2026" : text);

function severity(node) {
  return ["error", "warning"].find((level) => node.findings.some(([each]) => each === level));
}

class Graph {
  constructor({ box, nodes, cuts }) {
    Object.assign(this, { box, nodes, cuts, selected: null, matches: new Set() });
    this.wires = nodes.map((node) => svg("path", { class: "wire", d: node.wire }));
    this.boxes = nodes.map((node, index) => this.drawNode(node, index));
    const labelsAt = new Map();
    this.cutLines = cuts.map((cut, index) => this.drawCut(cut, index, labelsAt));
    this.bands = [];
    nodes.forEach((node, index) => (this.bands[this.bandAt(node.y)] ??= svg("g")).append(this.boxes[index]));
    byId("scene").append(svg("g", {}, this.wires), svg("g", {}, this.cutLines), svg("g", {}, this.bands));

    const [left, right] = nodes.length ? range(nodes.map((node) => node.x)) : [0, 0];
    const bottom = range([0, ...nodes.map((node) => node.y)])[1];
    this.bounds = {
      left: left - box.width,
      top: -box.pitch,
      width: right - left + 2 * box.width,
      height: bottom + 2 * box.pitch,
    };
    this.restyle();
  }

  bandAt(y) {
    return Math.floor(y / this.box.pitch / BAND_ROWS);
  }

  // A browser lays out all text again at each step of a zoom, even what is out of sight.
  showOnly(top, bottom) {
    const [first, last] = [this.bandAt(top - this.box.pitch), this.bandAt(bottom + this.box.pitch)];
    this.bands.forEach((band, index) => band.classList.toggle("unseen", index < first || index > last));
  }

  drawNode(node, index) {
    const { width, height } = this.box;
    const shape = { x: -width / 2, y: -height / 2, width, height, rx: node.terminal ? 14 : 5 };
    const text = (style, x, y, words) => words && svg("text", { class: style, x, y }, words);
    return svg(
      "g",
      { transform: `translate(${node.x} ${node.y})`, "data-node": index },
      svg("title", {}, [node.name, ...node.outputs.map((tensor) => tensor.shape)].join("\n")),
      svg("rect", { class: "box", ...shape }),
      node.heat > 0 && svg("rect", { class: "glow", "fill-opacity": 0.6 * node.heat, ...shape }),
      text("type", 10 - width / 2, -3, beginning(node.type, LABEL_LENGTH - 3 - node.badge.length)),
      text("badge", width / 2 - 10, -3, node.badge),
      text("name", 10 - width / 2, 12, ending(node.name, LABEL_LENGTH)),
    );
  }

  drawCut(cut, index, labelsAt) {
    const reach = this.box.width / 2 + CUT_OVERHANG;
    const lines = cut.nodes.map((position) => {
      const node = this.nodes[position];
      const y = node.y + this.box.pitch / 2 - 3;
      const shift = labelsAt.get(node) ?? 0;
      labelsAt.set(node, shift + 8 * cut.label.length + 6);
      return [
        svg("line", { x1: node.x - reach, x2: node.x + reach, y1: y, y2: y }),
        svg("text", { x: node.x + reach + 6 + shift, y: y + 4 }, cut.label),
      ];
    });
    return svg("g", { class: "cut", "data-cut": index }, lines);
  }

  restyle() {
    this.nodes.forEach((node, index) => {
      const styles = [node.place, severity(node), this.matches.has(index) && "match", index === this.selected && "selected"];
      const name = ["node", ...styles.filter(Boolean)].join(" ");
      if (this.boxes[index].getAttribute("class") !== name) this.boxes[index].setAttribute("class", name);
    });
    this.drawOverview();
  }

  select(index) {
    this.selected = index;
    this.wires.forEach((wire, position) => wire.classList.toggle("selected", position === index));
    this.restyle();
  }

  chooseCut(index) {
    this.cutLines.forEach((line, position) => line.classList.toggle("chosen", position === index));
    if (this.cuts[index].kept) {
      const kept = new Set(this.cuts[index].kept);
      this.nodes.forEach((node, position) => (node.place = kept.has(position) ? "device" : "host"));
    }
    this.restyle();
  }

  // Marks the layers whose name or type holds the text, and returns them with an exact name first.
  search(text) {
    const wanted = text.trim().toLowerCase();
    const holds = (node) => node.name.toLowerCase().includes(wanted) || node.type.toLowerCase().includes(wanted);
    const found = wanted ? [...this.nodes.keys()].filter((index) => holds(this.nodes[index])) : [];
    this.matches = new Set(found);
    this.restyle();
    const exact = (index) => this.nodes[index].name.toLowerCase() === wanted;
    return found.sort((one, other) => exact(other) - exact(one));
  }

  drawOverview() {
    const canvas = byId("overview").firstElementChild;
    const { clientWidth: width, clientHeight: height } = byId("overview");
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [across, down] = [width / this.bounds.width, height / this.bounds.height];
    const theme = getComputedStyle(document.documentElement);
    const paint = (nodes, colour, opacity, least) => {
      const [w, h] = [Math.max(this.box.width * across, 2 * least), Math.max(this.box.height * down, least)];
      pen.fillStyle = theme.getPropertyValue(`--${colour}`);
      for (const node of nodes) {
        pen.globalAlpha = opacity(node);
        pen.fillRect((node.x - this.bounds.left) * across - w / 2, (node.y - this.bounds.top) * down - h / 2, w, h);
      }
    };
    for (const place of [null, "device", "host"]) {
      paint(this.nodes.filter((node) => node.place === place), place ?? "wire", () => 0.5, 1);
    }
    paint(this.nodes.filter((node) => node.heat), "heat", (node) => node.heat, 2);
    for (const level of ["warning", "error"]) {
      paint(this.nodes.filter((node) => severity(node) === level), level, () => 1, 4);
    }
    pen.fillStyle = theme.getPropertyValue("--cut");
    pen.globalAlpha = 1;
    for (const index of this.cuts.flatMap((cut) => cut.nodes)) {
      pen.fillRect(0, (this.nodes[index].y + this.box.pitch / 2 - this.bounds.top) * down, width, 1);
    }
    paint([...this.matches].map((index) => this.nodes[index]), "cut", () => 1, 2);
  }
}
