# pre-commit gives a hook no deleted file to match, so these always run.
- id: opsmith-lint
  name: opsmith lint
  description: Reports mistakes in the operators' YAML.
  entry: opsmith lint
  language: python
  always_run: true
  pass_filenames: false

- id: opsmith-compat
  name: opsmith compat
  description: Reports changes to the operators that break their callers.
  entry: opsmith compat
  args: [--against, HEAD]
  language: python
  always_run: true
  pass_filenames: false
