"""Why a line failed to parse. This runs only after a failure, so good input pays nothing for it."""

import re
from collections import Counter

from sgdtool.errors import printable

NUMBER = r"[+-]?(?:[0-9]++(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][+-]?[0-9]++)?"  # possessive, or a long line takes for ever
NOT_FINITE = r"(?i)[+-]?(nan|inf|infinity)"
LONGEST_QUOTE = 40

# How files that are not svmlight text begin.
OTHER_FILES = [
    (rb"PK\x03\x04", "this is a zip archive or a spreadsheet; unpack the svmlight file first"),
    (rb"(?s).{257}ustar", "this is a tar archive; unpack it first, or pipe it in with `tar -xOf`"),
    (rb"\xff\xfe|\xfe\xff|([ -~]\x00){2}|(\x00[ -~]){2}", "this is UTF-16 text; save it as UTF-8"),
    (rb"\x1f\x8b|BZh[1-9]|\xfd7zXZ|\x28\xb5\x2f\xfd", "this is packed twice, or packed text follows plain; unpack it"),
    (rb"PAR1|\x93NUMPY|\x89HDF|ARROW1|\x80[\x02-\x05]", "this is a binary data file; export it as svmlight text"),
    (rb"(?i)\s*<(!doctype|html|head|\?xml)", "this is an HTML or XML page, perhaps from a failed download"),
    (rb"version https://git-lfs", "this is a Git LFS pointer; fetch the data with `git lfs pull`"),
]
# Lines of other text formats.
OTHER_LINES = [
    (r"[^|:]*\|", "looks like Vowpal Wabbit's format; svmlight has no `|`"),
    (r"\s*[\[{]", "looks like JSON; rows must be LABEL INDEX:VALUE ..."),
    (r"(?i)@(relation|attribute|data)", "looks like ARFF; rows must be LABEL INDEX:VALUE ..."),
    (r"[^:]*[,;][^:]*$", "looks like CSV; rows must be LABEL INDEX:VALUE ..."),
    (rf"\s*{NUMBER}([ \t]+{NUMBER}){{2,}}\s*$", "looks like a dense table; each value needs its index, as INDEX:VALUE"),
]


def diagnose(text: bytes, at: int, weighted: bool, label_optional: bool) -> str:
    """The cause, for the line that `text` starts with, where the parser stopped at offset `at`."""
    for opening, cause in OTHER_FILES:
        if re.match(opening, text):
            return cause
    before = text[:at].decode("utf-8-sig", "backslashreplace")
    after = re.split(rb"[\r\n]|(?<=.)#", text[at:], maxsplit=1)[0].decode(errors="backslashreplace")
    if not after or after.startswith("#"):  # the parser got through, so only the row as a whole can be wrong
        indices = Counter(digits.lstrip("0") or "0" for digits in re.findall(r"(?<![^ \t])([0-9]+):", before))
        return f"index {indices.most_common(1)[0][0]} is repeated in this row"
    line = (before + after)[:1000]
    for pattern, cause in OTHER_LINES:
        if re.match(pattern, line):
            return f"{quote(line)} {cause}"
    token, following = [*re.split(r"[ \t]+", after, maxsplit=2), ""][:2]
    if "\0" in token:
        return f"{quote(token)} holds NUL bytes; the file is binary or damaged"
    if token.startswith(("qid:", "cost:")):
        return _extra_cause(token, before)
    is_pair = before.strip() or (label_optional and not weighted and ":" in token)
    return _pair_cause(token, following) if is_pair else _label_cause(token, weighted)


def quote(text: str) -> str:
    return f"'{printable(text[:LONGEST_QUOTE])}{'...' if len(text) > LONGEST_QUOTE else ''}'"


def _extra_cause(token: str, before: str) -> str:
    if not before.strip():
        return f"the row starts with {quote(token)} and has no label"
    if re.search(r"[ \t][0-9]+:", before):
        return f"{quote(token)} must come before the row's features"
    if token.startswith("qid:"):
        return f"{quote(token)}: a query id is a whole number from 0 to 2^64 - 1"
    return f"{quote(token)}: a row's weight is a finite number, 0 or more"


def _label_cause(token: str, weighted: bool) -> str:
    label, colon, _ = token.partition(":")
    if re.fullmatch(NUMBER, label) and colon:
        if weighted:
            return f"{quote(token)}: in label:weight, the weight is a finite number, 0 or more"
        return f"the row starts with {quote(token)} and has no label; if that is label:weight, pass --weighted"
    if re.fullmatch(r"[+-]?[0-9]+(,[+-]?[0-9]+)+", token):
        return f"label {quote(token)} is a multilabel set, which needs --multilabel, or has a decimal comma"
    return f"label {quote(token)} {_number_cause(token, 'give each class a number, and put # before a heading')}"


def _pair_cause(token: str, following: str) -> str:
    index, colon, value = token.partition(":")
    if not colon:
        return f"{quote(token)} is not INDEX:VALUE{_hidden_cause(token)}"
    if not re.fullmatch("[0-9]+", index):
        return f"in {quote(token)}, the index is not a whole number from 0 to 2^64 - 1{_hidden_cause(index)}"
    if len(digits := index.lstrip("0")) > 20 or int(digits or 0) >> 64:
        return f"in {quote(token)}, the index does not fit 64 bits"
    if not value and (not following or ":" in following):
        return f"{quote(token)} has no value"
    if ":" in value:
        return f"{quote(token)} has more than one colon{_hidden_cause(value) or '; is a blank missing?'}"
    value = value or following
    return f"in {quote(f'{index}:{value}')}, the value {_number_cause(value, 'leave a missing value out')}"


def _number_cause(text: str, advice: str) -> str:
    if re.fullmatch(NUMBER, text):
        return "is too large: the limit is 3.4e38, as in float32"
    if re.fullmatch(NOT_FINITE, text):
        return "is not finite"
    if re.fullmatch(r"[+-]?[0-9.]*,[0-9]+([eE][+-]?[0-9]+)?", text):
        return "has a comma; write a decimal point, and no thousands separator"
    return "is not a number" + (_hidden_cause(text) or f"; {advice}")


def _hidden_cause(text: str) -> str:
    """Characters that pass for ASCII on a screen."""
    odd = next((char for char in text if not char.isascii()), None)
    return f"; it holds U+{ord(odd):04X}, which is not ASCII" if odd else ""
