"""The web page, in a real browser. Every test also fails on a console error or a request to elsewhere."""
