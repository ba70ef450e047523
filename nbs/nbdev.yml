project:
  output-dir: _docs

website:
  title: "zoomies"
  site-url: "/"
  description: "Stellar ages from Galactic orbits"
  repo-branch: main
  repo-url: ""

format-links:
  - html
  - format: commonmark
    text: Markdown
