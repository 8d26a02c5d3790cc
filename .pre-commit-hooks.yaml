- id: promptlint
  name: promptlint
  description: Find the code that defeats LLM prompt caching.
  entry: promptlint check --force-exclude
  language: python
  # Prompt files count too: an edit to one is reported as a fault of the prompt that it breaks.
  files: '\.(py|ipynb|j2|jinja2?|tmpl|tpl|txt|md|ya?ml|json|toml|prompty?)$'
  # Each run reads the whole project, so one run is faster than several.
  require_serial: true
