"""Plain FastAPI: a `def` route, which its docs advise for blocking work. The image is the raw body."""

import io
from typing import Annotated

from fastapi import Body, FastAPI, Request
from peer_model import Model, to_pixels
from PIL import Image

app = FastAPI()
model = Model()


@app.post("/predict")
def predict(image: Annotated[bytes, Body(media_type="image/jpeg")]) -> dict[str, float]:
    return model.answer([to_pixels(Image.open(io.BytesIO(image)))])[0]


@app.post("/predict-in-loop")
async def predict_in_loop(request: Request) -> dict[str, float]:
    """Against that advice: it saves the hand-off to a thread, and nothing else is answered while an image runs."""
    return predict(await request.body())
