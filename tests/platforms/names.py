"""Names that a shell would split, expand or run, if it were given the chance."""

AWKWARD_NAMES = [
    *(f"a{each}b" for each in "()&|<>^ ,;=%$!`[]{}@#*?'\"\\\n\t\u201c\u2019\xe9"),
    "%PATH%",
    "$env:PATH",
    "$(mkdir ran)",
    'a" & mkdir ran & "b',
    "a'; mkdir ran; 'b",
    "a\u201d; mkdir ran; \u201cb",
    "model[.]xml",
    "model.*",
    "~",
    "@a",
    "0x10",
    "1kb",
    "2021.10",
    "a b\\",
    "{U+0041}",
    "--%",
    "--output=-a.b:0",
]
