"""Adaptive potential active hypercontours (Szczepaniak 2019)."""
