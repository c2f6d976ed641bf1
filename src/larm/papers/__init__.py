"""The experiments of the two papers, for `larm reproduce`."""
