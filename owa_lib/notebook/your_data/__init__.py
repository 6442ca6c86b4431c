"""What the chapter "Your own data" needs. No other chapter imports it, and only it needs DuckDB."""

from ..._tables import TreeColumns
from . import verdict
from .data import Data, split
from .reading import read
from .saving import save

__all__ = ["Data", "TreeColumns", "read", "save", "split", "verdict"]
