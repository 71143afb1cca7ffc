from tests.colour_model import flat_image


def write_colours(data, folders):
    """`folders` gives each folder's name and the colours of its images."""
    for name, colours in folders.items():
        (data / name).mkdir(parents=True)
        for number, colour in enumerate(colours):
            (data / name / f"{number}.png").write_bytes(flat_image(tuple(colour), (8, 8)))
    return data
