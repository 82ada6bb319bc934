"""Stage two: embedding models, the vector cache and Chroma, in a process of their own."""
