"""What prefold knows of each dialect."""
