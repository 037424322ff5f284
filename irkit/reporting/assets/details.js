// The panel that describes the chosen layer.

function section(title, pairs) {
  const entries = pairs.map(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]);
  return pairs.length > 0 && [html("h3", {}, title), html("dl", {}, entries)];
}

function tensorList(title, items) {
  return items.length > 0 && [html("h3", {}, title), html("ul", { class: `tensors ${title.toLowerCase()}` }, items)];
}

function tensorItem(tensor, button, notes) {
  const facts = html("span", { class: "quiet" }, `${tensor.shape} ${tensor.precision}`);
  return html("li", {}, button, html("p", {}, tensor.names.join(", "), " ", facts), notes);
}

const note = (...words) => html("p", { class: "note" }, words);

class Details {
  constructor(graph, picks, tables, reveal) {
    Object.assign(this, { graph, picks, reveal, panel: byId("details") });
    this.layers = tables.find((each) => each.title === "Layers");
    this.invitation = [...this.panel.children];
  }

  // Takes null for no layer.
  show(index) {
    this.panel.replaceChildren();
    filled(this.panel, {}, index === null ? this.invitation : this.describe(this.graph.nodes[index]));
    this.panel.scrollTop = 0;
  }

  describe(node) {
    return [
      html("h2", {}, node.name),
      html("p", { class: "quiet" }, [node.type, node.version, node.place && `on the ${node.place}`].filter(Boolean).join(", ")),
      node.findings.map(([level, message]) => html("p", { class: `finding ${level}` }, message)),
      tensorList("Outputs", node.outputs.map((wire) => this.output(wire, node))),
      tensorList("Inputs", node.inputs.map((operand) => this.input(operand))),
      section("Figures", this.measurements(node)),
      section("Attributes", node.attributes),
    ];
  }

  input(operand) {
    return tensorItem(operand, null, operand.wire !== null && this.neighbour("from", this.graph.wires[operand.wire].node));
  }

  output(index, node) {
    const wire = this.graph.wires[index];
    return tensorItem(wire, wire.option && this.picks.button(index), [
      wire.isOutput && note("an output of the model"),
      !wire.option && node.inputs.length > 0 && note("No cut can name it, since another layer has the same name."),
      wire.ends.map(([reader]) => this.neighbour("to", reader)),
    ]);
  }

  neighbour(direction, index) {
    const { name, type } = this.graph.nodes[index];
    const button = link(ending(name, NAME_LENGTH), () => this.reveal(index));
    return note(`${direction} ${type} `, filled(button, { title: name }, []));
  }

  // What the table of layers says of this one.
  measurements(node) {
    const row = this.layers?.rows.find((each) => each.texts[this.layers.layerColumn] === node.name);
    const pairs = row ? this.layers.columns.map((column, index) => [column.label, row.texts[index]]) : [];
    const shownAlready = [node.name, node.type, node.outputs.map((wire) => this.graph.wires[wire].shape).join(", ")];
    return pairs.filter(([, text]) => text && !shownAlready.includes(text));
  }
}
