"""Names the files that people pass by mistake. Each answer completes the sentence "FILE is ..."."""

import re


def recognise_placeholder(start: bytes) -> str | None:
    """What a failed download leaves in place of a file."""
    text = start.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    if text.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the file itself. Run `git lfs pull`, or download the raw file."
    if re.match(rb"(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype\s+html|(html|head|body)[\s>])", text, re.DOTALL):
        return "a saved web page (HTML), not the file itself. Download the raw file again."
    return None


def recognise_foreign(start: bytes, suffix: str) -> str | None:
    """Model formats other than IR."""
    if start.startswith(b"\x7fELF") or suffix == ".blob":
        return "a compiled blob, which cannot be turned back into a model. Pass the .xml that it was compiled from."
    if re.match(rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]", start) or suffix == ".onnx":
        return "an ONNX model, not OpenVINO IR. Convert it first: ovc model.onnx"
    if start[4:8] == b"TFL3":
        return "a TensorFlow Lite model, not OpenVINO IR. Convert it first: ovc model.tflite"
    if start.startswith((b"PK\x03\x04", b"\x1f\x8b")):
        return "an archive or a PyTorch checkpoint, not OpenVINO IR. Unpack or convert it, and pass the .xml."
    return None
