"""LitServe. Small images come as base64 in JSON and photos as multipart, whichever is quicker."""

import base64
import io

import litserve
from peer_model import BATCH, BATCH_WAIT_SECONDS, PORT, WORKERS, Model, to_pixels
from PIL import Image


class Classifier(litserve.LitAPI):
    def setup(self, device):
        self.model = Model()

    def decode_request(self, request):
        image = request["image"]
        return to_pixels(Image.open(io.BytesIO(base64.b64decode(image)) if isinstance(image, str) else image.file))

    def batch(self, inputs):
        return inputs

    def predict(self, pixels):
        return self.model.answer(pixels) if BATCH > 1 else self.model.answer([pixels])[0]


if __name__ == "__main__":
    api = Classifier(max_batch_size=BATCH, batch_timeout=BATCH_WAIT_SECONDS if BATCH > 1 else 0)
    server = litserve.LitServer(api, accelerator="cpu", workers_per_device=WORKERS)
    server.run(host="127.0.0.1", port=PORT, log_level="warning", generate_client_file=False)
