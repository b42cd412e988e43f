"""Sessions, the turn loop and the gate. Speaks in typed events, and knows no wire shape."""
