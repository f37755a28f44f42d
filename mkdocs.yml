site_name: cegformula
theme:
  name: readthedocs
  highlightjs: false
nav:
  - Getting started: index.md
  - Your study:
      - A cohort: cohort.md
      - A trial: trial.md
      - A survey, or clusters: surveys.md
      - Follow-up time: follow-up.md
      - Repeated waves: waves.md
      - A case-control study: case-control.md
  - Reference:
      - Formulas: formulas.md
      - Data: data.md
      - Reading a summary: summary.md
      - Effects and predictions: effects.md
      - Missing values: missingness.md
      - Graphs: graphs.md
      - Reporting and sharing: manuscript.md
      - Steering the search: search.md
      - R: r.md
      - API: api.md
  - Methods:
      - Methods: method.md
      - Calibration: calibration.md
      - Benchmarks: benchmarks.md
      - Other packages: peers.md
  - Contributing: contributing.md
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            members_order: source
            merge_init_into_class: false
            filters: ["!^_"]
            docstring_options:
              warn_missing_types: false
