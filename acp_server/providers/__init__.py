"""One small adapter for each wire API, behind one client."""
