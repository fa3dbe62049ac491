"""One file for each pass. A pass only joins analysis, policy, evaluation and rewriting."""
