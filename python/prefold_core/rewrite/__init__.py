"""The edits that transformations share: making constants and globals, and erasing what is dead."""
