"""From bytes to text, for every file that people edit: models, plans, device profiles and labels."""

import json
import math

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding


def decode_text(content: bytes) -> str:
    """Text in any form of Unicode, in its declared encoding, or in Windows-1252. Latin-1 takes whatever is left."""
    unicode, declared = json.detect_encoding(content).removesuffix("-sig"), any_specified_encoding(content)
    encodings = [declared or unicode, unicode, "cp1252", "latin_1"]
    is_utf8 = content.decode(errors="ignore").encode() == content  # editors save as UTF-8 and keep the declaration
    # Names and labels are not prose, and statistics of prose misread them. A sample of one byte turns those off.
    readings = from_bytes(
        content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=encodings, preemptive_behaviour=not is_utf8
    )
    return str(readings.best())
