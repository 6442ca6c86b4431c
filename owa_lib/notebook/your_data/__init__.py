"""What the chapter "Your own data" needs. No other chapter imports it, and only it needs DuckDB."""

from .reading import Data, read

__all__ = ["Data", "read"]
