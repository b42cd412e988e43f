"""A command's syntax, reduced to what its effects depend on."""

from dataclasses import dataclass, field

CONTROL = frozenset([";", "&", "&&", "||", "|", "|&", "(", ")", ";;", ";&", ";;&"])


@dataclass(slots=True)
class Literal:
    text: str
    quoted: bool


@dataclass(slots=True)
class Variable:
    name: str
    quoted: bool
    # What follows the name in `${name...}`. It holds no code.
    modifier: str = ""


@dataclass(slots=True)
class Substitution:
    body: "Node"
    quoted: bool
    # `<(...)` and `>(...)` stand for a path rather than for the output.
    is_process: bool = False


@dataclass(slots=True)
class Arithmetic:
    expression: str


@dataclass(slots=True)
class Murky:
    """An expansion that is not understood, with any commands that were found in it."""

    bodies: list["Node"]


Part = Literal | Variable | Substitution | Arithmetic | Murky


@dataclass(slots=True)
class Word:
    source: str
    parts: list[Part]
    # Its value, if no expansion can change it.
    constant: str | None = None


@dataclass(slots=True)
class Redirect:
    operator: str
    descriptor: str = ""
    # For a here-document, its body.
    target: Word = field(default_factory=lambda: Word("", [], ""))


@dataclass(slots=True)
class Simple:
    assignments: list[Word]
    words: list[Word]
    redirects: list[Redirect]


@dataclass(slots=True)
class Pipeline:
    stages: list["Node"]


@dataclass(slots=True)
class Chain:
    """Each item follows the one before it by `;`, `&&` or `||`."""

    items: list[tuple[str, "Node"]]


@dataclass(slots=True)
class Negation:
    body: "Node"


@dataclass(slots=True)
class Subshell:
    body: "Node"
    in_background: bool = False


@dataclass(slots=True)
class Branches:
    """`if` and `case`: any one of the bodies may run, or none."""

    test: "Node"
    bodies: list["Node"]


@dataclass(slots=True)
class Loop:
    body: "Node"
    # Set for `for NAME in WORDS`.
    name: str | None = None
    words: list[Word] = field(default_factory=list)


@dataclass(slots=True)
class Function:
    name: str
    body: "Node"


@dataclass(slots=True)
class Expansions:
    """Words that are expanded and not run, as in `case`."""

    words: list[Word]


@dataclass(slots=True)
class Redirected:
    body: "Node"
    redirects: list[Redirect]


Node = (
    Simple
    | Pipeline
    | Chain
    | Negation
    | Subshell
    | Branches
    | Loop
    | Function
    | Expansions
    | Redirected
)
Token = Word | Redirect | str
