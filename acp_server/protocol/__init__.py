"""ACP v1: methods and shapes. Turns events into updates, and questions into requests."""
