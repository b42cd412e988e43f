"""The policy engine: describe a `Call`, and `decide` it under a `Policy`."""
