"""Hyperrectangle rules that mimic a contour (APAH, Eq. 9 to 11)."""
