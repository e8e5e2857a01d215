"""For each table of the papers: a run into a DataFrame, and that into a picture."""
