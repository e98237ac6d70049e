"""Rates, groups, proxies, hot spots and neurons."""
