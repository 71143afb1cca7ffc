"""BentoML. The image is a multipart file."""

import bentoml
from peer_model import BATCH, CORES, WORKERS, Model, to_pixels
from PIL.Image import Image


@bentoml.service(workers=WORKERS, threads=CORES, logging={"access": {"enabled": False}})
class Classifier:
    def __init__(self):
        self.model = Model()

    if BATCH > 1:

        @bentoml.api(batchable=True, max_batch_size=BATCH)
        def predict(self, image: list[Image]) -> list[dict]:
            return self.model.answer([to_pixels(each) for each in image])

    else:

        @bentoml.api
        def predict(self, image: Image) -> dict:
            return self.model.answer([to_pixels(image)])[0]
