"""Terminal, Markdown, JSON and the static site."""
