"""One class for each legacy layer: its attributes, its shape rule and its upgrade rule."""
