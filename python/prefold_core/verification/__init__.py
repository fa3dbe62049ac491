"""What --verify does: a second, independent computation of each folded tree."""
