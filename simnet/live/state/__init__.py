"""What a node keeps on disk, so that a restart loses nothing."""
