"""What every part of mc stands on: errors, folders, settings, text, secrets and workers."""
