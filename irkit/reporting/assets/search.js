// Finds layers, by one rule for the graph and the tables.

// A whole type asks for that type alone, so Convolution brings no GroupConvolution. Other text may be part of anything.
class Query {
  constructor(text, types) {
    this.wanted = text.trim().toLowerCase();
    this.type = types.find((type) => type && this.equals(type));
  }

  equals(text) {
    return text.toLowerCase() === this.wanted;
  }

  admits(type, texts) {
    return this.type ? this.equals(type) : texts.some((text) => text.toLowerCase().includes(this.wanted));
  }
}

// A layer answers to its own name, to those of the tensors that it makes, and to those of its weights.
function namesOf(graph, index) {
  const { name, inputs } = graph.nodes[index];
  const tensors = [...graph.outgoing(index), ...inputs.filter((operand) => operand.wire === null)];
  return [name, ...tensors.flatMap((tensor) => tensor.names)];
}

// Whole names come first, and count even if they spell a type.
function findNodes(graph, query) {
  const admitted = (index) => query.admits(graph.nodes[index].type, [graph.nodes[index].type, ...namesOf(graph, index)]);
  const all = query.wanted ? [...graph.nodes.keys()] : [];
  const whole = all.filter((index) => namesOf(graph, index).some((name) => query.equals(name)));
  return [...new Set([...whole, ...all.filter(admitted)])];
}

// Typing goes to the first match, and Enter to the next.
function followSearch(graph, reveal) {
  const input = byId("search");
  let [found, at, query] = [[], 0, null];
  const show = () => {
    const areOfType = found.every((index) => query.equals(graph.nodes[index].type));
    const tally = `${at + 1} of ${found.length}${areOfType ? " of this type" : ""}`;
    byId("matches").textContent = found.length ? tally : query.wanted && "No match";
    if (found.length) reveal(found[at]);
  };
  input.addEventListener("input", () => {
    query = new Query(input.value, graph.types);
    [found, at] = [findNodes(graph, query), 0];
    graph.markMatches(found);
    show();
  });
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && found.length) {
      at = (at + found.length + (event.shiftKey ? -1 : 1)) % found.length;
      show();
    } else if (event.key === "Escape") {
      input.value = "";
      input.dispatchEvent(new Event("input"));
    }
  });
}
