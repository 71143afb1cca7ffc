"""How well foreign images are rejected on the photo suite, beside detectors on a frozen backbone."""
