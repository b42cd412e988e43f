"""Random commands that are hard to read. The most that one can do is to write a marker file."""

import random
import re

# In a production, `<name>` stands for any production of that name.
_GRAMMAR = {
    "command": ["<reader>"] * 9 + ["<compound>"] * 7 + ["<wrapped>"] * 3
    + ["<effect>", "<state><then><reader>", "<state><then><state><then>cat <word>",
       "<reader> <redirect>", "<heredoc>", "<script>", "<script>", "<listing>", "<listing>"],
    "effect": [
        "touch M", "tee M", "echo x > M", "mkdir M", "sort -o M a.txt", "uniq a.txt M", "cat .env",
        "cat ../outside/o.txt", "cat link/o.txt", "echo $API_TOKEN", "unlisted", "printenv",
        "printf -v <trap> x", "test -v <trap>", "read <trap>", "true & wait -n -p <trap>",
        "[[ <trap> -eq 1 ]]", "unset <trap>", "export <trap>=1", "grep -r KEY",
    ],
    "reader": [
        "cat <word>", "cat <word>", "echo <text>", "echo <text> <text>", "head -n 1 <word>", "true",
        "false", "ls <word>", "grep KEY <word>", "grep -r KEY <word>", "grep -e <word> -e <word>",
        "sort <word> <word>", "printf <text> <text>", ": <text>", "[ <text> = <text> ]", "pwd",
        "[[ <text> == <text> ]]", "test -f <word>", "uniq <word>", "uniq <word> -c",
        "cut -c1-99 <word>", "diff <word> <word>",
    ],
    "file": [
        "a.txt", "a.txt", "a.txt", "b.txt", "src", "src/b.txt", ".env", "o.txt", ".", "..", "link",
        "*", "*.txt", ".e*", ".en?", ".[e]nv", "*/*.txt", "{a.txt,.env}", "{a,b}.txt", ".e{n..n}v",
        "~/h.txt", "link/../a.txt", "link/../outside/o.txt", "-oM", "M", "missing",
    ],
    "word": ["<file>"] * 5 + [
        "'<file>'", '"<file>"', "$'<file>'", "\\<file>", "$x", '"$x"', "${x}", "${x:-<file>}", "$1",
        "$(<printer>)", '"$(<printer>)"', "`<printer>`", ".env$(<printer>)", ".env$x", "<file>$y",
        "$(<finder>)", "$PWD/<file>", "<(<command>)",
    ],
    "printer": [
        "echo <file>", "printf <file>", "echo x <redirect>", "<wrapper> echo x", "y=<text> echo x",
        "bash -nc 'echo x'", "basename <word>", "dirname <word>",
        "echo x | cat", "cat <<< <file>", "<command>",
    ],
    "text": ["<word>"] * 3 + [
        "x", "%s", "'<command>'", '"<command>"', '"$(<command>)"', "$(<command>)", "`<command>`",
        "'$(<effect>)'", '"\\$(<effect>)"', "\\`<effect>\\`", "${y:-<text>}", '"${x#<text>}"',
        "${x/a/<text>}", "$((<sum>))", "$[<sum>]", "${x[<sum>]}", "${x:<sum>}", "${!x}", "${x@P}",
        "${#x}", "${#x:-a}", "${y:=<file>}", "$'\\''", '$"x"', "a#b", "<trap>", "<text><text>",
    ],
    "sum": ["1", "1+2", "x", "$x", "x+1", "1/0", "09", "1+", "x=1", "a[$(<effect>)]", "2**-1"],
    "trap": ["'a[$(touch M)]'", "'a[`touch M`]'", "$x"],
    "state": [
        "x=<word>", "x=<file>", "x=.env", "x=a.txt", "x=<trap>", "x+=<file>", "y=<text>", "x=1",
        "cd <word>", "cd src", "cd ..", "cd -", "pushd src", "unset x", "read x <<< <file>",
        "export x=<file>", "IFS=t", "set -u", "set -e", "x=(<file>)", "break", "exit", "wait -p x",
        "x=.env; x+=<word>; cat $x", "x=$(<finder>); <state>; cat $x",
        "x=.env\n<abort>; x=a.txt\ncat $x", "x=.env; <state> <redirect>; cat $x",
    ],
    "abort": [": <text>", ": $((<sum>))", "exit 1 2", "for y in 1; do break 1 2; done", "<reader>"],
    "then": ["; ", "; ", " && ", " || ", "\n", " | ", " & ", " |& ", " &&\n", " \\\n; "],
    "compound": ["<command><then><command>"] * 6 + [
        "(<command>)", "{ <command>; }", "! <command>", "time <command>", "<command> # <effect>",
        "<command> #\\\n<command>", "if <command>; then <command>; else <state>; fi; cat $x",
        "for x in <word> <word>; do <command>; done", "for y in 1 2; do <reader>; <state>; done",
        "<finder> | while read -r x; do <command>; done", "{ <command>; } <redirect>",
        "case <word> in <file>) <command>;; *) <state>;; esac", "f() { <command>; }; f",
        "until true; do <state>; done; <reader>", "((<sum>))",
    ],
    "redirect": [
        "> M", ">> M", ">| M", "&> M", "<> M", ">& M", "2>&1", ">&2", "2>/dev/null", ">/dev/null",
        "< <word>", "< missing", "<<< <text>", "3< a.txt", ">&-", "<&-", "> >(<command>)",
    ],
    "heredoc": [
        "cat <<E\n<line>\nE\n<command>", "cat <<'E'\n<line>\nE",
        "cat <<-E\n\t<line>\n\tE\n<reader>",
        "cat <<E <redirect>\n<line>\nE", 'cat <<"E"<then><command>\n<line>\nE',
        "cat <<E <<F\n<line>\nE\n<line>\nF", 'echo "$(cat <<\'E\'\n<line>\nE\n)"',
        "echo $(cat <<E\n<line>\nE)\n<effect>\nE\n)",
    ],
    "line": ["<text>", "<effect>", " E", "E ", "x\\", ")", "'", "<line>\n<line>", "E\n<effect>"],
    "wrapper": ["env", "command", "timeout 5", "timeout x", "nice", "nice -n x", "CI=1", "exec"],
    "wrapped": [
        "<wrapper> <command>", "bash -c '<command>'", 'bash -c "<command>"', "sh -c '<command>'",
        "bash -c '<reader>' x <word>", "eval <text>", "builtin <state>; <reader>",
        """bash -c '<state>; <consumer> "$@"' x <word> <word>""",
        "bash <switch> <switch> <word>", "bash <switch> <switch> -c '<command>'",
    ],
    "switch": ["", "-n", "-n", "+n", "+o noexec", "-e"],
    "finder": [
        "find <word>", "find src -name missing", "find . -name '*.txt'", "find src -type f",
        "find . -name <word> -name -fls -name", "find . -name src -prune -o -print", "echo <file>",
        "find -L <word>", "find . -iname '*.TXT'",
        "grep -rl x src", "grep -l x 'a .env b'", "find . ! -name '.e*' -type f",
    ],
    "listing": [
        "<finder> | xargs <cutting> <consumer>", "<finder> | sort | xargs <consumer>",
        "<finder> |& xargs <consumer>",
        "<finder> -exec <consumer> {} <ending>", "<finder> | xargs -I{} <cutting> <consumer> {}",
        "<consumer> $(<finder>)",
    ],
    "cutting": ["", "", "-r", "-0", "-n2", "-L1", "-I{}", "-I{} -L1", "-I{} -n2", "-d x"],
    "consumer": ["cat", "cat", "grep KEY", "grep -r KEY", "sort", "uniq", "echo", "touch M", "env"],
    "ending": ["+", "\\;", "';'", "\\; -fprint M"],
    "script": ["sed -n '<sed>' a.txt", "sed -e '<sed>' -e '<sed>' a.txt", "awk '<awk>' a.txt",
               "sed --expression='<sed>' -e '<sed>' a.txt"],
    "sed": [
        "p", "1,2p", "s/x/y/", "s/x/y/w M", "w M", "r .env", "e touch M", "s/[/]/y/", "s,x,y,g",
        "s/x/touch M/e", "a x", "a\\", "i\\\nx", "y/x/y/", "#", ":a", "b", "/x/{<sed>}", "/[/]/p",
        "<sed>;<sed>", "<sed>\n<sed>", "<sed> <sed>",
    ],
    "awk": ["{<action>}", "/x/{<action>}", "BEGIN{<action>}", "/[/]/;{<action>}", "$1 > 1"],
    "action": [
        "print", "print $1", 'print > "M"', 'print 1,\n2 > "M"', 'print | "touch M"', "n = 4 / 2",
        'system("touch M")', 'getline n < ".env"; print n', 'print ENVIRON["API_TOKEN"]', "# x",
        'print (1 > 2)', 'n = /"/', 'print "\\""', "if (1) <action>", "<action>;<action>",
        "<action>\n<action>", 'printf("x") > "M"', "n++ / 1",
    ],
}  # fmt: skip
_SPLICES = [
    *"'\"`\\#$(){}[];&|<>!*=~ \t\n\r\f\v\u00a0", "\\\n", "\\\n", "\\\n", "''", '""', "$(", "${",
    "$'", "\\ ", " #", "\\\r\n", "\ntouch M\n", ";touch M", "$(touch M)", "`touch M`", " >M ",
]  # fmt: skip
_NAME = re.compile(f"<({'|'.join(_GRAMMAR)})>")
_DEPTH = 6


def generate(rng: random.Random) -> str:
    text = _produce("command", rng, _DEPTH)
    for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 3])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*_SPLICES, ""]) + text[at + (rng.random() < 0.2) :]
    return text


def _produce(name: str, rng: random.Random, depth: int) -> str:
    choices = _GRAMMAR[name] if depth > 0 else sorted(_GRAMMAR[name], key=_NAME.findall)[:4]
    if depth < -2:
        return "true"
    return _NAME.sub(lambda found: _produce(found[1], rng, depth - 1), rng.choice(choices))
