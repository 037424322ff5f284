"""Draws random road scenes, each with the true class of every pixel and the box of every tree and car."""

import numpy as np
from PIL import Image, ImageDraw

CLASSES = ("sky", "field", "road", "tree", "car")
WIDTH, HEIGHT = 384, 256
CAR_PAINTS = ((200, 35, 35), (235, 185, 30), (30, 50, 170), (230, 110, 25), (150, 40, 150))

Colour = tuple[int, ...]


class Scene:
    """A picture, and the label map that is painted in step with it."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.picture = Image.new("RGB", (WIDTH, HEIGHT))
        self.labels = Image.new("L", (WIDTH, HEIGHT))
        self.boxes: list[tuple[str, float, float, float, float]] = []
        self.horizon = rng.uniform(0.3, 0.5) * HEIGHT
        self.vanishing_x = rng.uniform(0.35, 0.65) * WIDTH
        self.draw_sky()
        self.draw_ground()
        for depth in np.sort(rng.uniform(0.05, 0.55, rng.integers(3, 7))):
            self.draw_tree(depth)
        for lane, depth in enumerate(np.sort(rng.uniform(0.25, 0.95, rng.integers(1, 4)))):
            self.draw_car(depth, side=(-1) ** lane)
        self.add_light_and_grain()

    def near(self, colour: Colour, spread: int = 14) -> Colour:
        return tuple(np.clip(colour + self.rng.integers(-spread, spread + 1, 3), 0, 255).tolist())

    def paint(self, label: str, shape: str, points: list[float], colour: Colour) -> None:
        getattr(ImageDraw.Draw(self.picture), shape)(points, fill=colour)
        getattr(ImageDraw.Draw(self.labels), shape)(points, fill=CLASSES.index(label))

    def place(self, across: float, depth: float) -> tuple[float, float]:
        """A point on the ground. `across` is -1 to 1 between the kerbs; `depth` is 0 at the horizon and 1 in front."""
        x = self.vanishing_x + (WIDTH / 2 - self.vanishing_x) * depth + across * (0.02 + 0.4 * depth) * WIDTH
        return x, self.horizon + depth * (HEIGHT - self.horizon)

    def draw_sky(self) -> None:
        high, low = self.near((95, 150, 225)), self.near((190, 215, 240))
        for y, colour in enumerate(np.linspace(high, low, int(self.horizon) + 2).astype(int).tolist()):
            self.paint("sky", "rectangle", [0, y, WIDTH, y], tuple(colour))
        for x, y in self.rng.uniform((0, 0), (WIDTH, self.horizon - 30), (3, 2)):
            self.paint("sky", "ellipse", [x - 35, y, x + 35, y + 16], self.near((240, 242, 246), 4))

    def draw_ground(self) -> None:
        self.paint("field", "rectangle", [0, self.horizon, WIDTH, HEIGHT], self.near((125, 170, 75)))
        self.draw_strip(1, 0, 1, self.near((105, 105, 110), 8))
        for depth in np.arange(0.05, 1, 0.2):
            self.draw_strip(0.02, depth, depth + 0.1, (225, 225, 215))

    def draw_strip(self, half_width: float, far: float, near: float, colour: Colour) -> None:
        corners = [(-half_width, far), (half_width, far), (half_width, near), (-half_width, near)]
        self.paint("road", "polygon", [value for corner in corners for value in self.place(*corner)], colour)

    def draw_tree(self, depth: float) -> None:
        x, y = self.place(self.rng.choice([-1, 1]) * self.rng.uniform(1.4, 1.4 + 0.45 / depth), depth)
        size = 14 + 45 * depth
        self.boxes.append(("tree", x - size, y - 3 * size, x + size, y))
        self.paint("tree", "rectangle", [x - size / 6, y - size, x + size / 6, y], self.near((95, 65, 35), 8))
        self.paint("tree", "ellipse", [x - size, y - 3 * size, x + size, y - 0.8 * size], self.near((35, 100, 50)))

    def draw_car(self, depth: float, side: int) -> None:
        x, y = self.place(side * self.rng.uniform(0.35, 0.6), depth)
        size = 8 + 42 * depth
        self.boxes.append(("car", x - size, y - 1.4 * size, x + size, y))
        colour = self.near(CAR_PAINTS[self.rng.integers(len(CAR_PAINTS))])

        def part(left: float, top: float, right: float, bottom: float, fill: Colour) -> None:
            corners = [x + left * size, y - top * size, x + right * size, y - bottom * size]
            self.paint("car", "rectangle", corners, fill)

        part(-0.9, 0.3, -0.55, 0, (25, 25, 25))
        part(0.55, 0.3, 0.9, 0, (25, 25, 25))
        part(-1, 0.85, 1, 0.22, colour)
        part(-0.75, 1.4, 0.75, 0.85, colour)
        part(-0.6, 1.28, 0.6, 0.9, (45, 60, 75))

    def add_light_and_grain(self) -> None:
        lit = np.asarray(self.picture) * self.rng.uniform(0.8, 1.1) + self.rng.normal(0, 3, (HEIGHT, WIDTH, 1))
        self.picture = Image.fromarray(lit.clip(0, 255).astype(np.uint8))
