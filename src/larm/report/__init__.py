"""Reports: one description of results, shown in a terminal or as one HTML file."""
