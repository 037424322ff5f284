"""The graph stage: fixes a graph to its shapes, then fuses nodes that one kernel can do together."""
