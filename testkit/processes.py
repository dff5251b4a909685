"""Finding the product's processes."""

import psutil


def find_processes(word, within=""):
    found = psutil.process_iter(["cmdline"])
    return [p for p in found if word in (p.info["cmdline"] or []) and str(within) in " ".join(p.info["cmdline"])]
