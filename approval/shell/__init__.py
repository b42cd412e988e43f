"""From a command's text to its effects: tokens, syntax, expansion, then each program's part.

Whatever is not understood is unproven, and is still searched for what is critical.
"""
