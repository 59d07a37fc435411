"""What a scenario may say, and how its file is found, changed and checked."""
