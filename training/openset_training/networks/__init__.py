"""DICS's feature extractors: uint8 pixels to a unit-length embedding."""
