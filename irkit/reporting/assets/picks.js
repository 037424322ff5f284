// Gathers the tensors that the user picks into one cut command. Python has quoted every word, and this only joins them.

class Picks {
  constructor(graph, command, reveal) {
    Object.assign(this, { graph, command, reveal });
    byId("clear-picks").addEventListener("click", () => this.remove([...graph.picked]));
  }

  // Picks all of these wires, or drops them if all were picked.
  toggle(wires) {
    const { picked } = this.graph;
    const pickable = wires.filter((wire) => this.graph.wires[wire].option);
    const allPicked = pickable.every((wire) => picked.has(wire));
    this.set(allPicked ? [...picked].filter((wire) => !pickable.includes(wire)) : [...picked, ...pickable]);
  }

  // For the bar's own buttons, which vanish and would take the focus with them.
  remove(wires) {
    this.toggle(wires);
    focusGraph();
  }

  set(wires) {
    this.graph.markPicked(wires);
    const picked = [...this.graph.picked];
    byId("picks").hidden = picked.length === 0;
    byId("picked").replaceChildren(...picked.map((wire) => this.chip(wire)));
    const options = picked.map((wire) => this.graph.wires[wire].option);
    byId("picks").querySelector("code").textContent = [this.command, ...options].join(" ");
    for (const button of document.querySelectorAll(".pick")) {
      button.setAttribute("aria-pressed", this.graph.picked.has(Number(button.value)));
    }
  }

  chip(index) {
    const { names: [name], shape, node } = this.graph.wires[index];
    const remove = { type: "button", "aria-label": `Remove ${name}`, onclick: () => this.remove([index]) };
    const label = link(ending(name, NAME_LENGTH), () => this.reveal(node));
    return html("li", { title: name }, label, shape, html("button", remove, "\u00d7"));
  }

  button(index) {
    const state = { value: index, "aria-pressed": this.graph.picked.has(index) };
    return html("button", { type: "button", class: "pick", ...state, onclick: () => this.toggle([index]) }, "Cut here");
  }
}
