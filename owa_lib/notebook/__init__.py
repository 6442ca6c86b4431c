"""What only the book's chapters need. It requires the `book` extra."""

from .claims import claim
from .quotes import report
from .records import recorded
from .session import RESULTS, repeats, setup
from .slider import sliders
from .style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from .text import Text, note, num, pm, reach, table

__all__ = [
    "BLACK",
    "BLUE",
    "GREEN",
    "GREY",
    "ORANGE",
    "PINK",
    "RED",
    "RESULTS",
    "SKY",
    "Text",
    "claim",
    "note",
    "num",
    "pm",
    "reach",
    "recorded",
    "repeats",
    "report",
    "setup",
    "sliders",
    "table",
]
