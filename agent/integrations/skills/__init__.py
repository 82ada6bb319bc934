"""Skills: folders with a `SKILL.md`, whose instructions the model gets when they are needed."""
