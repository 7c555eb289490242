"""The files that people and the bot have sent."""

import re
import struct
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from proteus_bot.testing.telegram.records import File, Json, Refusal, bad_request, present

_MB = 1024 * 1024
_MAX_DOWNLOAD = 20 * _MB
_MAX_PHOTO = 10 * _MB
_MAX_UPLOAD = 50 * _MB
MAX_LOCAL_UPLOAD = 2000 * _MB
_MAX_PHOTO_SIDES = 10_000  # width and height together
_MAX_PHOTO_RATIO = 20
_IMAGE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|BM|II\*\x00|MM\x00\*", re.DOTALL)
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)


class Files:
    """With `local`, as on a Bot API server run with --local: paths on disk, and no downloads."""

    def __init__(self, *, local: bool) -> None:
        self._files: dict[str, File] = {}
        self._folder = TemporaryDirectory(prefix="telegram-files-") if local else None
        self._downloads: dict[str, File] = {}

    def add(self, file: File) -> File:
        file = replace(file, id=f"{file.kind}-{len(self._files)}", size=file.size or len(file.data))
        self._files[file.id] = file
        return file

    def accept(self, kind: str, params: Json) -> File:
        """Take the file of a call such as `sendPhoto`: an upload, a file id or an address."""
        given = params.get(kind)
        if isinstance(given, str) and given.startswith("attach://"):
            given = params.get(given.removeprefix("attach://"))
        if isinstance(given, File):
            self._check_upload(kind, given.data)
            return self.add(replace(given, kind=kind))
        if not given:
            raise bad_request(f"there is no {kind} in the request")
        if given.startswith(("http://", "https://")):
            return self.add(File(kind, b"", name=given))  # named, never fetched
        if given not in self._files or self._files[given].kind != kind:
            raise bad_request("wrong file identifier/HTTP URL specified")
        return self._files[given]

    def locate(self, file_id: str) -> Json:
        """Serve `getFile`."""
        file = self._files.get(file_id)
        if file is None:
            raise bad_request("invalid file_id")
        if self._folder:
            path = str(Path(self._folder.name, file.id))
            Path(path).write_bytes(file.data)
        elif file.size > _MAX_DOWNLOAD:
            raise bad_request("file is too big")
        else:
            path = f"{file.kind}s/{file.id}"
            self._downloads[path] = file
        return {**file.to_json(), "file_path": path}

    def download(self, path: str) -> bytes:
        if path not in self._downloads:
            raise Refusal(404, "Not Found")
        return self._downloads[path].data

    def describe(self, file: File) -> Json:
        """The field that holds `file` in a message."""
        if file.kind == "photo":
            # Sizes come smallest first, which catches a bot that reads the first one.
            thumbnail = self.add(File("photo", file.data[:16]))
            sizes = ((thumbnail, 90), (file, 1280))
            return {"photo": [{**f.to_json(), "width": side, "height": side} for f, side in sizes]}
        details = present(
            file_name=file.name,
            mime_type=file.mime_type,
            duration=0 if file.kind == "document" else file.duration,
        )
        if file.kind == "video":
            details |= {"width": 1280, "height": 720}
        return {file.kind: file.to_json() | details}

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()

    def _check_upload(self, kind: str, data: bytes) -> None:
        if (size := len(data)) == 0:
            raise bad_request("file must be non-empty")
        if size > _MAX_UPLOAD and not self._folder:
            raise Refusal(413, "Request Entity Too Large")
        if size > _MAX_PHOTO and kind == "photo":
            raise bad_request(f"file of size {size} bytes is too big for a photo")
        if kind == "photo":
            _check_image(data)


def _check_image(data: bytes) -> None:
    """Reads only the header, so a picture that is damaged further on passes."""
    if not _IMAGE.match(data):
        raise bad_request("IMAGE_PROCESS_FAILED")
    sides = _sides(data)
    if sides and (sum(sides) > _MAX_PHOTO_SIDES or max(sides) > _MAX_PHOTO_RATIO * min(sides)):
        raise bad_request("PHOTO_INVALID_DIMENSIONS")


def _sides(data: bytes) -> tuple[int, ...]:
    """Those of a PNG or a JPEG, if its header has them."""
    if data[12:16] == b"IHDR" and len(data) >= 24:
        return struct.unpack_from(">II", data, 16)
    at = 2
    while data.startswith(b"\xff", at) and at + 9 <= len(data):
        if data[at + 1] in _JPEG_FRAMES:
            return struct.unpack_from(">HH", data, at + 5)
        at += 2 + int.from_bytes(data[at + 2 : at + 4])
    return ()
