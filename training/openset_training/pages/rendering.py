"""Filling a template from `templates/`. Whatever is put in stays text."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from openset.text import percent, printable


def render(template: str, **values: object) -> str:
    """Templates extend `base.html`. Their filter `name` shows a class or file name, and `percent` a fraction."""
    environment = Environment(
        # The colours are those of the service's page.
        loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("openset", "server/static")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"name": lambda name: printable(str(name)), "percent": percent}
    return environment.get_template(template).render(values)
