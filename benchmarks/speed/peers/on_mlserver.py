"""MLServer. The image is base64 in a V2 request; `python on_mlserver.py` writes the settings and starts it."""

import io
import json
import os
import sys
from pathlib import Path

import numpy as np
from mlserver import MLModel
from mlserver.codecs import Base64Codec, NumpyCodec
from mlserver.types import InferenceResponse
from peer_model import BATCH, BATCH_WAIT_SECONDS, PORT, WORKERS, Model, to_pixels
from PIL import Image


class Classifier(MLModel):
    async def load(self):
        self.model = Model()
        return True

    async def predict(self, payload):
        files = Base64Codec.decode_input(payload.inputs[0])
        answers = self.model.answer([to_pixels(Image.open(io.BytesIO(file))) for file in files])
        columns = {name: np.array([answer[name] for answer in answers]) for name in ("label", "score")}
        outputs = [NumpyCodec.encode_output(name, column) for name, column in columns.items()]
        return InferenceResponse(model_name=self.name, outputs=outputs)


if __name__ == "__main__":
    # One worker is quickest in the server's own process, which MLServer calls none.
    workers = WORKERS if WORKERS > 1 else 0
    server = {"host": "127.0.0.1", "http_port": PORT, "grpc_port": 0, "metrics_port": 0, "debug": False}
    model = {"name": "classifier", "implementation": "on_mlserver.Classifier"}
    if BATCH > 1:
        model |= {"max_batch_size": BATCH, "max_batch_time": BATCH_WAIT_SECONDS}
    Path("settings.json").write_text(json.dumps(server | {"parallel_workers": workers}))
    Path("model-settings.json").write_text(json.dumps(model))
    os.execv(Path(sys.executable).with_name("mlserver"), ["mlserver", "start", "."])
