"""Timers and counters, and the displays that read them."""
