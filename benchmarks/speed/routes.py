"""The ways of putting image files into an HTTP request."""

import base64
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass

Encoded = tuple[dict[str, str], bytes]
_BOUNDARY = "b5f0c2a97d134e68"


@dataclass(frozen=True)
class Route:
    path: str
    encode: Callable[[list[bytes]], Encoded]
    images: int = 1
    """How many go into one request."""


def raw(files: list[bytes]) -> Encoded:
    return {"Content-Type": "image/jpeg"}, files[0]


def multipart(files: list[bytes]) -> Encoded:
    head = (
        f'--{_BOUNDARY}\r\nContent-Disposition: form-data; name="image"; filename="image.jpg"\r\n'
        "Content-Type: image/jpeg\r\n\r\n"
    ).encode()
    body = b"".join(head + file + b"\r\n" for file in files) + f"--{_BOUNDARY}--\r\n".encode()
    return {"Content-Type": f"multipart/form-data; boundary={_BOUNDARY}"}, body


def base64_json(files: list[bytes]) -> Encoded:
    return _json({"image": base64.b64encode(files[0]).decode()})


def v2_json(files: list[bytes]) -> Encoded:
    return _json(_tensor(files, data=[base64.b64encode(file).decode() for file in files]))


def v2_binary(files: list[bytes]) -> Encoded:
    data = b"".join(struct.pack("<I", len(file)) + file for file in files)
    _, text = _json(_tensor(files, parameters={"binary_data_size": len(data)}))
    return {"Content-Type": "application/octet-stream", "Inference-Header-Content-Length": str(len(text))}, text + data


def _tensor(files: list[bytes], **content: object) -> dict:
    return {"inputs": [{"name": "image", "datatype": "BYTES", "shape": [len(files)], **content}]}


def _json(value: dict) -> Encoded:
    return {"Content-Type": "application/json"}, json.dumps(value).encode()
