"""Read search hits."""


def paths(results):
    return [hit["path"] for hit in results]


def contributions(results, signal):
    """Return one signal's contribution to each file, in a search with `explain`."""
    return {hit["path"]: hit["signals"][signal] for hit in results if signal in hit["signals"]}
