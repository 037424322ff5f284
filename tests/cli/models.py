"""Tiny models whose right answers are plain."""

from xml.sax.saxutils import quoteattr


def passing(path, dtype="f32", **shapes):
    """Writes a model that returns each input as it is, under the name `<input>_out`."""
    layers, edges = [], []
    for index, (name, shape) in enumerate(shapes.items()):
        dims = "".join(f"<dim>{size}</dim>" for size in shape)
        source, copy, result = 3 * index, 3 * index + 1, 3 * index + 2
        sizes = ",".join(map(str, shape))
        layers += [
            f'<layer id="{source}" name="{name}" type="Parameter" version="opset1">'
            f'<data shape="{sizes}" element_type="{dtype}"/><output><port id="0">{dims}</port></output></layer>',
            f'<layer id="{copy}" name="{name}_out" type="Convert" version="opset1"><data destination_type="f32"/>'
            f'<input><port id="0">{dims}</port></input><output><port id="1">{dims}</port></output></layer>',
            f'<layer id="{result}" name="{name}_sink" type="Result" version="opset1">'
            f'<input><port id="0">{dims}</port></input></layer>',
        ]
        edges += [
            f'<edge from-layer="{source}" from-port="0" to-layer="{copy}" to-port="0"/>',
            f'<edge from-layer="{copy}" from-port="1" to-layer="{result}" to-port="0"/>',
        ]
    text = f'<net name="passing" version="11"><layers>{"".join(layers)}</layers><edges>{"".join(edges)}</edges></net>'
    path.write_text(text, encoding="utf-8")
    return path


def with_record(path, section="model_info", **entries):
    """Adds a section to the <rt_info> of a saved model, as an exporter would."""
    lines = "".join(f"<{key} value={quoteattr(str(value))}/>" for key, value in entries.items())
    head, _, _ = path.read_text(encoding="utf-8").rpartition("</net>")
    head = head.rstrip().removesuffix("</rt_info>") if head.rstrip().endswith("</rt_info>") else head + "<rt_info>"
    path.write_text(f"{head}<{section}>{lines}</{section}></rt_info></net>", encoding="utf-8")
    return path
