# These use the tools of the development environment, so they are the versions that CI runs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^lab/.*\.py$
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: lint-imports --no-cache
        language: system
        files: ^lab/.*\.py$
        pass_filenames: false
