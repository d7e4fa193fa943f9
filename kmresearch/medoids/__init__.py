"""k-medoids and the silhouette, which share one distance kernel. Callers validate the arguments."""
