// The panel that describes the chosen layer.

function section(title, pairs) {
  const entries = pairs.map(([label, value]) => [html("dt", {}, label), html("dd", {}, value)]);
  return pairs.length > 0 && [html("h3", {}, title), html("dl", {}, entries)];
}

// What the table of layers says of this one.
function measurements(node, tables) {
  const table = tables.find((each) => each.title === "Layers");
  const row = table?.rows.find((each) => each.texts[table.layerColumn] === node.name);
  const pairs = row ? table.columns.map((column, index) => [column.label, row.texts[index]]) : [];
  const shownAlready = [node.name, node.type, node.outputs.map((tensor) => tensor.shape).join(", ")];
  return pairs.filter(([, text]) => text && !shownAlready.includes(text));
}

function showDetails(node, tables, reveal) {
  const tensor = (each) => [
    `${each.shape} ${each.precision}`,
    each.node === null ? each.name : link(each.name, () => reveal(each.node)),
  ];
  const copy = html("button", { type: "button", class: "copy" }, "Copy");
  const panel = byId("details");
  panel.replaceChildren();
  filled(panel, {}, [
    html("h2", {}, node.name),
    html("p", { class: "quiet" }, [node.type, node.version, node.place && `on the ${node.place}`].filter(Boolean).join(", ")),
    node.findings.map(([level, message]) => html("p", { class: `finding ${level}` }, message)),
    section("Figures", measurements(node, tables)),
    section("Inputs", node.inputs.map(tensor)),
    section("Outputs", node.outputs.map(tensor)),
    section("Attributes", node.attributes),
    node.command && [html("h3", {}, "Cut here"), html("div", { class: "command" }, html("code", {}, node.command), copy)],
  ]);
  panel.scrollTop = 0;
}
