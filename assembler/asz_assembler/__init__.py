"""Turns Records into conversations. No I/O, no clock, and no words of any one runtime."""
