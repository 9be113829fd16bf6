"""What runs a chain: the stage contract, parameters, and state shared with compiled code."""
