"""A user's file as text, in whichever encoding their editor or spreadsheet saved it."""

from pathlib import Path

from charset_normalizer import from_bytes

from alarmloop_cli.errors import UserError

MB = 1_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def read_text(path: Path, max_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UserError(error.strerror) from None
    if len(data) > max_bytes:
        raise UserError(f"it is larger than the limit of {max_bytes // MB} MB")
    if not data.strip():
        raise UserError("the file is empty")
    text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if text is None:
        raise UserError("this is not a text file: save it as text in UTF-8")
    return str(text)
