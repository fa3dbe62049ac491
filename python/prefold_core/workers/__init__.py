"""Where work runs: threads, a worker process, and the progress that they report."""
