"""Makes reciter.xml, a stateful language model of bytes that knows one text by heart.

Its variable holds the embeddings of the last eight bytes. The hidden layer is random, and the output layer is fitted
by least squares.
"""

from pathlib import Path

import numpy as np

from irkit.ir.model import Model
from irkit.ops.base import Fact
from irkit.ops.builder import Builder

TEXT = b"Once upon a time a model kept its state from call to call, and so it never lost the thread of a story.\n"
BYTES, WINDOW, WIDTH, HIDDEN = 128, 8, 4, 128


def fitted_weights() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    table, hidden = random.standard_normal((BYTES, WIDTH)), random.standard_normal((WINDOW * WIDTH, HIDDEN)) / 2
    ids = np.frombuffer(TEXT, np.uint8)
    embedded = np.concatenate([np.zeros((WINDOW - 1, WIDTH)), table[ids[:-1]]])
    windows = np.stack([embedded[start : start + WINDOW].ravel() for start in range(len(ids) - 1)])
    readout, *_ = np.linalg.lstsq(np.tanh(windows @ hidden), np.eye(BYTES)[ids[1:]], rcond=None)
    return table, hidden, readout


def main() -> None:
    table, hidden, readout = fitted_weights()
    net, kept = Builder(Model(11, "reciter")), Fact((1, WINDOW, WIDTH), np.float32)
    ids = net.parameter("input_ids", (1, -1), np.int64)
    past = net.add("ReadValue", net.zeros(kept.shape, kept.dtype), opset=6, name="past", variable_id="window")
    seen = net.add("Concat", past, net.add("Gather", net.const(table), ids, net.const(0)), axis=1)
    window = net.add("Gather", seen, list(range(-WINDOW, 0)), net.const(1), opset=8, name="recent")
    net.add("Assign", window, opset=6, name="keep", variable_id="window")
    features = net.add("Tanh", net.add("MatMul", net.reshape(window, (1, 1, WINDOW * WIDTH)), hidden))
    logits = net.add("MatMul", features, readout, name="logits")
    net.model.port(ids).names, net.model.port(logits).names = ("input_ids",), ("logits",)
    net.result(logits)
    net.model.save(Path(__file__).with_name("reciter.xml"))


if __name__ == "__main__":
    main()
