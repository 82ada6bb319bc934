"""Keep secrets out of indexes, prompts and logs. This is best effort.

- A *credential file*, such as `.env` or `id_rsa`, is recognised by its path and never opened for the model
  (`credential_files`).
- A *secret* is recognised by its format, as an API token is, or as a random-looking value that is assigned to
  a secret's name (`detection`).
- A `Masker` learns the secret values in credential files and in the environment, and replaces them and anything
  in a known format with `MASK` (`masking`).
"""
