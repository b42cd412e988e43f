"""A scripted model, a strict client, and a scratch world to run them in."""
