"""Let nbval run the chapters straight from their jupytext source."""

from unittest.mock import patch

import jupytext
from nbval.plugin import IPyNbFile


class Chapter(IPyNbFile):
    def collect(self):
        # nbval reads its notebook with nbformat, and offers no other way in.
        with patch("nbval.plugin.nbformat.read", return_value=jupytext.read(self.path)):
            return list(super().collect())


def pytest_collect_file(file_path, parent):
    if file_path.suffix == ".md" and "{code-cell}" in file_path.read_text(encoding="utf-8"):
        return Chapter.from_parent(parent, path=file_path)
