"""Where tests find the sample, the corpus and the vendor's old engines."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "samples"


def _folder(variable):
    path = Path(os.environ[variable]).resolve() if os.environ.get(variable) else None
    return path if path and path.is_dir() else None


CORPUS = _folder("IRKIT_CORPUS")
ORACLES = _folder("ORACLES")
needs_corpus = pytest.mark.skipif(CORPUS is None, reason="IRKIT_CORPUS does not name the corpus of published models")
needs_oracles = pytest.mark.skipif(ORACLES is None, reason="ORACLES does not name the vendor's old engines")


def corpus_files(pattern):
    """Parameters for each corpus path that matches, or one skipped parameter without the corpus."""
    if CORPUS is None:
        return [pytest.param(None, marks=needs_corpus)]
    return [pytest.param(path, id=path.relative_to(CORPUS).as_posix()) for path in sorted(CORPUS.glob(pattern))]
