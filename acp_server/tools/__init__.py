"""Each tool describes a call, and runs it once the gate has let it through."""
