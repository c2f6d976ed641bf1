"""The watching reader: a label fires when any window of the text gives evidence enough for it."""
