"""From labelled texts to a calibrated model, whichever the reader."""
