"""Each piece of work timed beside its baseline. See docs/speed.md."""
