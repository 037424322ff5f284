"""From bytes to text, for every file that people edit: models, plans, device profiles and labels."""

import json
import math

from charset_normalizer import from_bytes
from charset_normalizer.utils import any_specified_encoding


def decode_text(content: bytes) -> str:
    """Text in any form of Unicode, in its declared encoding, or in Windows-1252. Latin-1 takes whatever is left."""
    unicode = json.detect_encoding(content)
    text = content.decode(unicode, "replace")
    if unicode != "utf-8" or text.encode() == content:  # editors save as UTF-8 and keep the declaration
        return text
    encodings = [any_specified_encoding(content) or "cp1252", "cp1252", "latin_1"]
    # Names and labels are not prose, and statistics of prose misread them. A sample of one byte turns those off.
    return str(from_bytes(content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=encodings).best())
