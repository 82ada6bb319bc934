"""Skills: instructions that the model loads only when it needs them.

- A *skill* is a folder with a `SKILL.md`, and perhaps other files.
- The *library* (`library.py`) finds the skills of the user and of the repository.
- The system prompt *lists* each skill's name and description. The model *loads* one with `use_skill`, and
  the user *invokes* one with `/name` (`loading.py`).
"""
