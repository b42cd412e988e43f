"""JSON-RPC 2.0 in both directions over a pair of file descriptors."""
