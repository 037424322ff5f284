// The paths of wires, and the shapes written on them. layout.py has decided where each one runs.

const STUB = 19; // a wire leaves its box straight, which makes room for its shape
const ARROW = { length: 6, halfWidth: 4 };
const LABEL = { drop: 11, height: 14, letterWidth: 6, padding: 8 };

function bend([fromX, fromY], [toX, toY]) {
  const middle = (fromY + toY) / 2;
  return fromX === toX ? `V${toY}` : `C${fromX} ${middle} ${toX} ${middle} ${toX} ${toY}`;
}

function arrow() {
  const { length, halfWidth } = ARROW;
  return `v${length}m${-halfWidth} ${-length}l${halfWidth} ${length}l${halfWidth} ${-length}`;
}

class Wiring {
  constructor({ box, nodes }) {
    Object.assign(this, { box, nodes });
  }

  foot(wire) {
    return this.nodes[wire.node].y + this.box.height / 2;
  }

  // Where a wire may branch: after its stub, and after each row that it has passed.
  fork(wire, passed) {
    return [passed ? wire.lane[passed - 1] : wire.start, this.foot(wire) + STUB + passed * this.box.pitch];
  }

  rowsPassed(wire, reader) {
    const between = (this.nodes[reader].y - this.nodes[wire.node].y) / this.box.pitch - 1;
    return between > 0 && between <= wire.lane.length ? between : 0;
  }

  // The whole wire, or only its way to some of its ends.
  path(wire, ends = wire.ends) {
    const length = Math.max(0, ...ends.map(([reader]) => this.rowsPassed(wire, reader)));
    const lane = wire.lane.slice(0, length).map((x, passed) => {
      const [, bottom] = this.fork(wire, passed + 1);
      return `${bend(this.fork(wire, passed), [x, bottom - STUB - this.box.height])}V${bottom}`;
    });
    const branches = ends.map(([reader, x]) => {
      const fork = this.fork(wire, this.rowsPassed(wire, reader));
      const top = this.nodes[reader].y - this.box.height / 2 - 1;
      return `M${fork.join(" ")}${bend(fork, [x, top - ARROW.length])}${arrow()}`;
    });
    const wayOut = wire.isOutput && wire.ends.length === 0 ? `v${STUB / 2}${arrow()}` : "";
    return [`M${wire.start} ${this.foot(wire)}v${STUB}`, wayOut, ...lane, ...branches].join("");
  }

  // The wide and unseen path makes a thin wire easy to point at.
  draw(wire) {
    const d = this.path(wire);
    const title = svg("title", {}, `${wire.names[0]} ${wire.shape}`);
    return svg("g", { class: "wire", "data-source": wire.node }, title, svg("path", { class: "margin", d }), svg("path", { d }));
  }

  drawLabel(wire, index) {
    const width = wire.shape.length * LABEL.letterWidth + LABEL.padding;
    return svg(
      "g",
      { class: "shape", transform: `translate(${wire.start} ${this.foot(wire) + LABEL.drop})`, "data-wire": index },
      svg("title", {}, `${wire.names[0]}, ${wire.precision}`, wire.option && "\nClick to cut here"),
      svg("rect", { x: -width / 2, y: -LABEL.height / 2, width, height: LABEL.height, rx: LABEL.height / 2 }),
      svg("text", {}, wire.shape),
    );
  }
}
