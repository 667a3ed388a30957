"""Tells our pictures from the user's, so that a new set can clear away the rest of an old one."""

import hashlib
import zlib
from collections.abc import Iterable
from pathlib import Path

_PNG_END = 12  # bytes in the chunk that closes every PNG file


def sign(picture: Path) -> None:
    """Put a checksum of its name and content in a PNG or SVG file that we have just written."""
    picture.write_bytes(_signed(picture, picture.read_bytes()))


def remove_signed(pictures: Iterable[Path]) -> None:
    """Delete those that are as `sign` left them. One that was edited or renamed is the user's."""
    for picture in pictures:
        if picture.is_file() and not picture.is_symlink():
            content = picture.read_bytes()
            end = len(content) - _PNG_END * _is_png(picture)
            start = end - len(_signed(picture, b""))
            if content == _signed(picture, content[:start] + content[end:]):
                picture.unlink()


def _signed(picture: Path, content: bytes) -> bytes:
    note = b"stepgrad " + hashlib.sha256(bytes(Path(picture.name)) + content).hexdigest().encode()
    if not _is_png(picture):
        return content + b"<!-- " + note + b" -->\n"
    text = b"Comment\0" + note
    chunk = len(text).to_bytes(4) + b"tEXt" + text + zlib.crc32(b"tEXt" + text).to_bytes(4)
    return content[:-_PNG_END] + chunk + content[-_PNG_END:]


def _is_png(picture: Path) -> bool:
    return picture.suffix.lower() == ".png"
