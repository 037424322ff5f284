// Draws the boxes, wires and cuts, and marks what is chosen among them.

const NAME_LENGTH = 26;
const TYPE_LENGTH = 22;
const CUT_OVERHANG = 14;
const BAND_ROWS = 8;

// The end of a long name tells more than its start.
const ending = (text, length) => (text.length > length ? "\u2026" + text.slice(1 - length) : text);
const beginning = (text, length) => (text.length > length ? text.slice(0, length - 1) + "\u2026" : text);

function severity(node) {
  return ["error", "warning"].find((level) => node.findings.some(([each]) => each === level));
}

function setStyles(element, ...styles) {
  const name = styles.filter(Boolean).join(" ");
  if (element.getAttribute("class") !== name) element.setAttribute("class", name);
}

// Sends "restyle" when its marks have changed.
class Graph extends EventTarget {
  constructor({ box, nodes, wires, cuts, types }) {
    super();
    Object.assign(this, { box, nodes, wires, cuts, types, selected: null, matches: new Set(), picked: new Set() });
    this.wiring = new Wiring(this);
    this.boxes = nodes.map((node, index) => this.drawNode(node, index));
    this.lines = wires.map((wire) => this.wiring.draw(wire));
    this.labels = wires.map((wire, index) => this.wiring.drawLabel(wire, index));
    this.highlights = svg("g", { id: "highlights" });
    const labelsAt = new Map();
    this.cutLines = cuts.map((cut, index) => this.drawCut(cut, index, labelsAt));
    this.bands = [];
    nodes.forEach((node, index) => {
      const band = (this.bands[this.bandAt(node.y)] ??= svg("g"));
      band.append(this.boxes[index], ...node.outputs.map((wire) => this.labels[wire]));
    });
    byId("scene").append(svg("g", {}, this.lines), this.highlights, svg("g", {}, this.cutLines), svg("g", {}, this.bands));

    const sides = nodes.flatMap((node) => [node.x - node.width / 2, node.x + node.width / 2]);
    const [left, right] = nodes.length ? range([...sides, ...wires.flatMap((wire) => wire.lane)]) : [0, 0];
    const bottom = range([0, ...nodes.map((node) => node.y)])[1];
    this.bounds = {
      left: left - box.width / 2,
      top: -box.pitch / 2,
      width: right - left + box.width,
      height: bottom + 1.5 * box.pitch,
    };
    this.restyle();
  }

  incoming(index) {
    return this.nodes[index].inputs.filter(({ wire }) => wire !== null).map(({ wire }) => this.wires[wire]);
  }

  outgoing(index) {
    return this.nodes[index].outputs.map((wire) => this.wires[wire]);
  }

  producers(index) {
    return this.incoming(index).map((wire) => wire.node);
  }

  readers(index) {
    return this.outgoing(index).flatMap((wire) => wire.ends.map(([reader]) => reader));
  }

  // The nodes that lead to some wires.
  ancestors(wires) {
    const found = new Set([...wires].map((wire) => this.wires[wire].node));
    for (const index of found) this.producers(index).forEach((producer) => found.add(producer));
    return found;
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
    const shape = { x: -node.width / 2, y: -height / 2, width: node.width, height, rx: node.terminal ? 14 : 5 };
    const text = (style, x, y, words) => words && svg("text", { class: style, x, y }, words);
    return svg(
      "g",
      { transform: `translate(${node.x} ${node.y})`, "data-node": index },
      svg("title", {}, node.name),
      svg("rect", { class: "box", ...shape }),
      node.heat > 0 && svg("rect", { class: "glow", "fill-opacity": 0.6 * node.heat, ...shape }),
      text("type", 10 - width / 2, -3, beginning(node.type, TYPE_LENGTH - node.badge.length)),
      text("badge", width / 2 - 10, -3, node.badge),
      text("name", 10 - width / 2, 11, ending(node.name, NAME_LENGTH)),
    );
  }

  drawCut(cut, index, labelsAt) {
    const lines = cut.wires.map((position) => {
      const wire = this.wires[position];
      const node = this.nodes[wire.node];
      const [x, y] = this.wiring.fork(wire, 0);
      const reach = node.width / node.outputs.length / 2 + (node.outputs.length > 1 ? 0 : CUT_OVERHANG);
      return svg("line", { x1: x - reach, x2: x + reach, y1: y + 2, y2: y + 2 });
    });
    const labels = [...new Set(cut.wires.map((wire) => this.nodes[this.wires[wire].node]))].map((node) => {
      const shift = labelsAt.get(node) ?? 0;
      labelsAt.set(node, shift + 8 * cut.label.length + 6);
      const [x, y] = [node.x + node.width / 2 + CUT_OVERHANG / 2 + shift, node.y + this.box.height / 2 + STUB - 3];
      return svg("text", { x, y }, cut.label);
    });
    return svg("g", { class: "cut", "data-cut": index }, lines, labels);
  }

  restyle() {
    const kept = this.picked.size ? this.ancestors(this.picked) : null;
    const dropped = (index) => kept && !kept.has(index) && "dropped";
    this.nodes.forEach((node, index) => {
      const chosen = [this.matches.has(index) && "match", index === this.selected && "selected"];
      setStyles(this.boxes[index], "node", node.place, severity(node), ...chosen, dropped(index));
    });
    this.wires.forEach((wire, index) => {
      setStyles(this.lines[index], "wire", dropped(wire.node));
      setStyles(this.labels[index], "shape", wire.option && "pickable", this.picked.has(index) && "picked");
    });
    this.dispatchEvent(new Event("restyle"));
  }

  // Takes null for no node. Of a wire that comes in, only the branch to this node lights up.
  select(index) {
    this.selected = index;
    this.highlights.replaceChildren();
    if (index !== null) {
      const branch = (wire) => this.wiring.path(wire, wire.ends.filter(([reader]) => reader === index));
      filled(this.highlights, {}, [
        this.incoming(index).map((wire) => svg("path", { class: "incoming", d: branch(wire) })),
        this.outgoing(index).map((wire) => svg("path", { class: "outgoing", d: this.wiring.path(wire) })),
      ]);
    }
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

  markMatches(nodes) {
    this.matches = new Set(nodes);
    this.restyle();
  }

  markPicked(wires) {
    this.picked = new Set(wires);
    this.restyle();
  }
}
