format: jb-book
root: book/index
parts:
  - caption: "Part I: Rare inputs"
    numbered: 1
    chapters:
      - file: book/rare-inputs/average-fails
  - caption: Reference
    chapters:
      - file: book/reference/bibliography
