"""State that lasts from one call to the next."""

from irkit.ir.attributes import Attributes
from irkit.ir.model import Ref, Shape
from irkit.legacy.base import LegacyLayer
from irkit.legacy.emitter import Emitter, edge_dtype
from irkit.legacy.table import legacy_layer
from irkit.ops.base import Fact
from irkit.ops.shape_checks import require


@legacy_layer("Memory")
class Memory(LegacyLayer):
    """One of a pair with the same `id`: this one stores its input, or gives what was stored. It starts as zeros."""

    operands = (0, 1)
    is_pure = False
    takes_integers = True

    def parse(self, attributes: Attributes) -> None:
        self.variable = attributes.text("id")
        require(not (self.inputs and self.outputs), "It must have an input or an output, not both.")

    def infer(self, *stored: Shape) -> list[Shape]:
        return self.outputs

    def flops(self) -> int:
        return 0

    def upgrade(self, out: Emitter, stored: Ref | None = None) -> list[Ref]:
        if stored is None:
            value = Fact(self.outputs[0], edge_dtype(self.model, Ref(self.layer.id)))
            zeros = out.zeros(value.shape, value.dtype)
            return [out.add("ReadValue", zeros, opset=3, output=value, variable_id=self.variable)]
        for reader in self.model.layers:
            if reader.reads_state and reader.variable_id == self.variable:  # the old engine copies the bytes
                stored = out.reshape(out.cast(stored, edge_dtype(self.model, Ref(reader.id))), reader.outputs[0].shape)
        out.add("Assign", stored, opset=3, name=self.layer.name, output=out.fact(stored), variable_id=self.variable)
        return []
