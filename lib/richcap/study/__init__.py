"""The first paper's study, and our answer to its open problem: notebooks 05 and 06."""
