"""Downloads web pages for the model.

- A *typed* URL is one that the user wrote, and needs no approval. A *private* address is one that the internet
  cannot reach, such as this machine's or a cloud's metadata service. `addresses.py` recognises both.
- `download.py` gets approval for each host, follows redirects and converts HTML to Markdown. It is imported
  only when a page is fetched.
"""
