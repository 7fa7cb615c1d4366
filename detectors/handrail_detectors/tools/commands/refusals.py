"""Why a command is refused. Each reason is a clause for `Objection`, and says how to mend the command where it can."""

from typing import Final

MAX_LENGTH: Final = 32_768
MAX_DEPTH: Final = 20
MAX_PIPES: Final = 1000

TOO_LONG: Final = f'the command is longer than {MAX_LENGTH:,} characters'
TOO_DEEP: Final = f'the command nests more than {MAX_DEPTH} levels deep'
TOO_MANY_PIPES: Final = f'the command holds more than {MAX_PIPES:,} "|" characters'
NO_COMMAND: Final = 'there is no command to run'
CONTROL_CHARACTER: Final = 'the command holds a carriage return or another control character, or is not valid Unicode'
SYNTAX: Final = 'the command does not parse (check its quotes and brackets, or write it more simply)'
SYNTAX_WITH_HERE_DOCUMENT: Final = (
    "the command does not parse (check its quotes and brackets; put <<'END' after all arguments and redirections, "
    'with a space or a line break after it, choose a word that begins no line of the here-document, '
    'and if the text starts with a backslash, put an empty line first)'
)
UNCLEAR: Final = (
    'the command has a part that shells may read differently '
    '(put literal text in single quotes, use $(...) for backticks, and break lines only after a space)'
)
UNSUPPORTED: Final = 'the command uses syntax that cannot be checked, such as case, [[ ]] or (( )) (use plain commands)'
ASSIGNMENT: Final = (
    'the command changes a variable that could steer a program '
    '(write the value where it is used, or set a plain lower-case name in a command of its own, as in "dir=src; ...")'
)
FUNCTION: Final = 'the command defines a function (write its commands out)'
LOOP: Final = 'a loop must start as "for name in", with a plain lower-case name'
EXPANSION: Final = (
    'the command has an expansion that may assign or evaluate '
    '(use $NAME, ${NAME:-text} or $(...), and only digits in arithmetic)'
)
HERE_DOCUMENT: Final = (
    "a here-document cannot be checked (start one per line, as <<'END', "
    'with a word that begins none of its lines, and close it with that word alone)'
)
WRITES: Final = 'the command redirects output to a file (only >/dev/null, 2>&1 and >&2 are permitted)'
READS: Final = 'the command redirects input from what may not be a file (write the path out, with no expansion)'
REDIRECTION: Final = 'the command has a redirection that cannot be checked (use < file, >/dev/null, 2>&1 or >&2)'
TEST: Final = 'a test could be made to evaluate a variable (put each expansion in double quotes, beside its operator)'
PRINTF: Final = 'printf could be made to set a variable (write its format out, with no expansion, -v or %n)'
READ: Final = 'read may take only -r, and plain lower-case names'
EXPANDED_NAME: Final = "a command's first words hold an expansion or a wildcard (write them out)"
