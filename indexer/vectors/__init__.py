"""Stage two: embedding models, the vector cache and Chroma, in a process of their own."""

import os

# Both libraries report usage unless told not to, and must be told before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
