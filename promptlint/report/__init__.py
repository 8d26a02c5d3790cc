"""One module for each output format, each with a `render(report) -> str`."""

FORMATS = ("full", "concise", "json", "github", "sarif", "gitlab")
