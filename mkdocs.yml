# `make docs` copies the pages into docs_dir as they lie in the repository, so that the
# same links work in both places.
site_name: opsmith and qops
docs_dir: build/pages
site_dir: build/site
strict: true

theme:
  name: mkdocs
  color_mode: auto
  hljs_languages: [cmake, yaml]
plugins: [search]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /generated/docs/ops/

nav:
  - Home: README.md
  - Write operators:
      - docs/tutorial-operators.md
      - docs/yaml.md
      - docs/meta.md
      - docs/formulas.md
      - docs/kernels.md
      - docs/your-library.md
      - docs/command-line.md
  - Guard a library's schemas:
      - docs/tutorial-compat.md
      - docs/compat.md
      - docs/importing.md
      - docs/rules.md
  - Quantize a model:
      - docs/tutorial-quantize.md
      - docs/quantize-dynamic.md
      - docs/quantize-static.md
      - docs/saving.md
      - docs/operators.md
      - docs/linear-and-recurrent.md
      - docs/torch-operators.md
      - Every signature: generated/docs/README.md
      - docs/cuda.md
  - The project:
      - docs/performance.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
