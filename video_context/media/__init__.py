"""Probing, decoding and encoding: the only code that touches PyAV or ffmpeg."""
