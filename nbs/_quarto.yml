project:
  type: website

format:
  html:
    theme: cosmo
    toc: true
    css: styles.css
    keep-md: true
    html-math-method: mathml
    grid:
      body-width: 950px
  commonmark: default

tbl-colwidths: false

website:
  navbar:
    search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents: tutorials/*
      - section: Guide
        contents:
          - guide/trust.ipynb
          - guide/inputs.ipynb
          - guide/calibrations.ipynb
          - guide/chemistry.ipynb
          - guide/performance.ipynb
          - guide/from_pypi.ipynb
      - section: Validation
        contents: validation/*
      - section: Source
        contents: api/**

metadata-files: [nbdev.yml]
