"""The nvcc flags that a bundle may have: none that runs a program, or reads or writes elsewhere.

nvcc hands its steps to a shell. It puts paths and macros in double quotes, which leave backticks
live, and passes `-Xcompiler` and its kin bare. gcc reads more options from any word that starts with `@`.
"""

import re
from collections.abc import Iterable

from fp8matrix.core.errors import UsageError


def _list(item: str, separator: str = ",") -> str:
    return rf"(?:{item})(?:{separator}(?:{item}))*"


_WORD = r"\w[\w+\-]*"
_PATH = r"[\w.+][\w.+\-/ =~()]*"
_MACRO = r'\w(?:[\w.,+\-*/()<>:=!?&|^~% ]|\\?"[\w.+\-/ ]*\\?")*'
_HOST = (
    r"-(?:w|g\d?|O[0-3sgz]?|pedantic|pthread|rdynamic|pipe|[DU]\w+(?:=[\w.+\-]*)?|std=[\w+]+)"
    r"|-W\w[\w+\-]+(?:=[\w+\-]+)?|-m\w[\w.\-]*(?:=[\w.+\-]+)?"
    r"|-f(?:no-)?(?:PIC|pic|PIE|pie|openmp|exceptions|rtti|permissive|strict-aliasing|fast-math|wrapv|plt|lto"
    r"|math-errno|finite-math-only|(?:un)?signed-char|omit-frame-pointer|unroll-loops|(?:function|data)-sections"
    r"|stack-protector[\w\-]*|visibility[\w=\-]*|fp-contract=\w+|diagnostics-color(?:=never)?|abi-version=\d+)"
)
_ASSEMBLER = (
    r"-(?:v|w|O\d|-verbose|Werror|-?warn-[\w\-]+|-?suppress-[\w\-]+|-disable-warnings)"
    r"|--?(?:dlcm|dscm|def-(?:load|store)-cache|maxrregcount|opt-level|register-usage-level|fmad"
    r"|allow-expensive-optimizations)=\w+"
)
_FRONT_END = r"--diag_(?:suppress|warning|error|remark)=\w+|--display_error_number"

_SWITCH = re.compile(
    r"--?(?:O\d|m64|w|disable-warnings|g|debug|G|device-debug|lineinfo|generate-line-info|use_fast_math"
    r"|expt-relaxed-constexpr|(?:expt-)?extended-lambda|extra-device-vectorization|restrict|noeh|no-exceptions"
    r"|keep-device-functions|res-usage|resource-usage|(?:no-)?err-no|(?:no-)?display-error-number|no-compress"
    r"|allow-unsupported-compiler|forward-unknown-to-host-compiler|nohdinitlist|no-host-device-initializer-list"
    r"|nohdmoveforward|no-host-device-move-forward|shared|t\d+|W(?!error$)[a-z][a-z\-]+)"
)
_FORWARDED = re.compile(rf"(?=-f|-march|-mtune|-pthread)(?:{_HOST})")  # CMake has nvcc pass these on.
_SETTINGS = (
    "std|O|-optimize|Ofc|Ofast-compile|dopt|x|m|machine|t|threads|split-compile|maxrregcount|ftz|fmad|prec-div"
    "|prec-sqrt|rdc|relocatable-device-code|default-stream|cudart|cudadevrt|ftemplate-depth|jtd"
    "|ftemplate-backtrace-limit|jump-table-density|static-global-template-stub|compress-mode|frandom-seed"
    "|device-entity-has-hidden-visibility|device-stack-protector"
)
_VALUES = {
    re.compile(rf"{option}(?P<value>.*)", re.DOTALL): re.compile(value)
    for option, value in {
        rf"--?(?:{_SETTINGS})(?:=|$)": _WORD,
        r"--?(?:Werror|diag-(?:suppress|error|warn))(?:=|$)": _list(_WORD),
        r"(?:-[DU]=?|--(?:un)?define-macro(?:=|$))": _MACRO,
        r"(?:-I=?|(?:-isystem|-include|--include-path|--system-include|--pre-include)(?:=|$))": _list(_PATH),
        r"(?:-Xcompiler|--compiler-options)(?:=|$)": _list(_HOST, "[, ]"),
        r"(?:-Xptxas|--ptxas-options)(?:=|$)": _list(_ASSEMBLER, "[, ]"),
        r"-Xcudafe(?:=|$)": _list(_FRONT_END, "[, ]"),
        r"-Xfatbin(?:=|$)": r"--?compress-(?:all|mode=\w+)",
    }.items()
}
LONGEST_FLAG = 1000


def _refusal(flag: str, where: str) -> UsageError:
    return UsageError(
        f"{where}: a bundle cannot have `{flag[:200]}`. It may have only flags that are known to run no "
        "program and to touch no outside file, which docs/trust.md lists. Remove it, or move it to a header."
    )


def check_flags(flags: Iterable[str], where: str = "`flags`") -> None:
    rest = iter(flags)
    for flag in rest:
        if _SWITCH.fullmatch(flag) or _FORWARDED.fullmatch(flag):
            continue
        known = ((named, form) for option, form in _VALUES.items() if (named := option.fullmatch(flag)))
        if not (match := next(known, None)):
            raise _refusal(flag, where)
        value, shown = match[0]["value"], flag
        if not value and not flag.endswith("="):
            shown = f"{flag} {(value := next(rest, ''))}"
        if len(value) > LONGEST_FLAG or not match[1].fullmatch(value):
            raise _refusal(shown, where)
