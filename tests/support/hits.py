"""What a list of search hits says."""


def paths(results):
    return [hit["path"] for hit in results]


def shares(results, signal):
    """What one signal gave each file, in a search with `explain`."""
    return {hit["path"]: hit["signals"][signal] for hit in results if signal in hit["signals"]}
