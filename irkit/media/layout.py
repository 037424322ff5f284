"""Which axes of a tensor hold an image."""

from dataclasses import dataclass

from irkit.ir.model import Shape


@dataclass(frozen=True)
class ImageLayout:
    """Axes count from the end, so that the batch axis is optional."""

    channels: int
    height: int
    width: int

    @property
    def channels_last(self) -> bool:
        return self.channels == -1

    def name(self, rank: int) -> str:
        return ("NHWC" if self.channels_last else "NCHW")[-rank:]


CHANNELS_FIRST = ImageLayout(channels=-3, height=-2, width=-1)
CHANNELS_LAST = ImageLayout(channels=-1, height=-3, width=-2)


def image_layout(shape: Shape) -> ImageLayout | None:
    """None for a shape that has no place for a colour or grey image."""
    if len(shape) not in (3, 4):
        return None
    for channels in (3, 1, -1):
        for layout in (CHANNELS_FIRST, CHANNELS_LAST):
            if shape[layout.channels] == channels:
                return layout
    return None
