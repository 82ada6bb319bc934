"""Whether a change may go ahead."""
