"""The engines. They compute, and know no policy."""
