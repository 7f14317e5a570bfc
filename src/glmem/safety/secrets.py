"""Finding credentials in text, and masking them."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from glmem.text.patterns import compiled, matches, regex

# The cells of Markdown tables that hold one word, each with what the table calls it.

_ROW = regex(r"(?m)^[ \t]*+\|.*")
_CELL = regex(r"\|([^|]*+)(?=\|)")
_WORD = regex(r"[ \t]*+[`*]*+([!-_a-~]{6,}?)(?:`|\*\*)?[ \t]*+")
_LONGEST_CELL = 2000


def named_cells(text: str) -> Iterator[tuple[str, int, int]]:
    """The name, start and end of each one-word cell. Its column names it, and so does the cell before."""
    header: list[str] = []
    above: list[str] = []
    end = 0
    for row in _ROW.finditer(text):
        if row.start() > end + 1:
            header, above = [], []
        end = row.end()
        if not row[0].strip("|-: \t\r"):
            header = above
            continue
        cells = list(_CELL.finditer(text, *row.span()))
        above = [cell[1].strip() for cell in cells]
        for column, cell in enumerate(cells):
            if len(cell[1]) < _LONGEST_CELL and (word := _WORD.fullmatch(text, *cell.span(1))):
                for name in (*header[column : column + 1], *above[max(0, column - 1) : column]):
                    yield name, *word.span(1)


# Credentials known by an issuer's prefix, or by the name before them.

MASK = "••••••••"
_LONGEST_NAME = 40


class Secret(NamedTuple):
    start: int
    end: int
    label: str
    """What it is, such as `a GitHub token`. Never any of its text."""
    unmistakable: bool
    """Whether its form leaves no real doubt, so that a write may be refused for it."""


_ALNUM, _SAFE, _DOTTED = "[A-Za-z0-9]", "[A-Za-z0-9_-]", "[A-Za-z0-9_.-]"
# The issuer's prefix, the characters that follow it, and how many of them at least.
_TOKENS = (
    ("an AWS access key", "AKIA|ASIA", "[A-Z0-9]", 16),
    ("a GitHub token", "gh[pousr]_", _ALNUM, 20),
    ("a GitHub token", "github_pat_", _SAFE, 22),
    ("a GitLab token", "gl(?:pat|rt|dt|ptt)-", _SAFE, 20),
    ("a Slack token", "xox[abeoprs]-|xapp-", _SAFE, 20),
    ("a Slack webhook", r"hooks\.slack\.com/services/", "[A-Za-z0-9/]", 30),
    ("a Discord webhook", r"discord(?:app)?\.com/api/webhooks/", "[A-Za-z0-9/_-]", 40),
    ("an Anthropic API key", "sk-ant-", _SAFE, 20),
    ("an API key", "sk-|xai-|pplx-|nvapi-|tvly-|gsk_|r8_|lin_api_|ntn_|PMAK-", _SAFE, 20),
    ("a Stripe key", "[sr]k_(?:live|test)_|whsec_", _ALNUM, 16),
    ("a Google API key", "AIza", _SAFE, 30),
    ("a Google OAuth credential", r"GOCSPX-|ya29\.", _SAFE, 24),
    ("a Hugging Face token", "hf_", _ALNUM, 30),
    ("an npm token", "npm_", _ALNUM, 30),
    ("a PyPI token", "pypi-Ag", _SAFE, 30),
    ("a SendGrid key", r"SG\.", _DOTTED, 40),
    ("a Vault token", r"hv[sb]\.", _SAFE, 24),
    ("an age private key", "AGE-SECRET-KEY-1", _ALNUM, 40),
    ("an access token", "do[opr]_v1_|shp(?:at|ss|ca)_|dckr_pat_|sbp_|sb_secret_", _SAFE, 24),
    ("an access token", "tskey-|glsa_|glc_|sntry[su]_|ATATT|figd_|sq0(?:atp|csp)-", _SAFE, 22),
    ("a JSON web token", "eyJ", _DOTTED, 40),
    ("a Telegram bot token", ":AA", _SAFE, 32),
)
# With an x for each character that a token can hold, the few long runs are quick to find.
_AS_X = bytes(ord("x" if chr(n).isalnum() or chr(n) in "_./:-" else " ") for n in range(256))
_SHORTEST_TOKEN = b"x" * 19
_PREFIX = "|".join(prefix for _, prefix, _, _ in _TOKENS)
# Where each of the patterns below can begin, in lower case. They are tried only at these places,
# and compiled only then: masking is on the path of every session's start.
_NAMES = "pass(?!e[sd]|ing)|pw|secret|token|key|credential"
_CJK_NAMES = (
    "비밀번호|비번|암호|패스워드|토큰|시크릿|키|계정"
    "|パスワード|パスフレーズ|トークン|シークレット|キー|鍵|アカウント|密码|密钥"
)
_OPENINGS = "://|-----begin |bearer |authorization|--password |sshpass |mysql|curl |login"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\n|[\w-]{1,20}: [^\n]{1,80}\n){0,20}+"
    r"((?=[A-Za-z0-9+/]{12})(?:[A-Za-z0-9+/=]++(?:(?:\s|\\n){1,40}+(?=[A-Za-z0-9+/=]))?){1,400}+)"
)
_URL = r"://([^\s:/@]{0,100}+):([^\s/]{1,200})@(?=[\w\[$<{])"
_HEADER = r"(?i)\b(?:bearer|authorization[\"']?: ?[\"']?(?:basic|token)) +([\w.~+/=-]{16,4000}+)"
_OPTION = (
    r"(?:--password |\bsshpass -p ?|\bmysql(?:dump)? [^\n]{0,80}?(?<= )-p"
    r"|(?:[Ll]ogin|[Cc]redentials|계정|アカウント)[^\n/]{0,40}?[\w`] / `?"
    r"|\bcurl [^\n]{0,120}?(?:-u|--user) [\"']?[\w.@-]{1,60}+:)[\"']?([!#-&(-_a-~]{4,200}+)"
)
_ASSIGNMENT = (
    r"(?i)(?:(?P<password>(?<!\b1)pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd?)|비밀번호|비번|암호|패스워드"
    r"|パスワード|パスフレーズ|密码)|secret|token|credentials?|(?P<key>key|키|キー|鍵)|토큰|시크릿|トークン|シークレット|密钥)"
    r"(?:_(?:prod|production|staging|dev|live|base|\d))?[\"'`*]{0,3}+"
    r"(?:[ \t]{0,20}+(?P<sign>=>|:=|[=:：＝])\*{0,2}+"
    r"|(?: (?:for|of|on|to) [\w .@-]{1,40}?)?(?::| (?:is now|is set to|is|was|to)(?= ):?)"
    r"|[은는이가をはが]、?|(?= [\"'`])"
    r"|(?(password)(?-i:(?= [!-~]{8})(?= \S{0,40}?[A-Z])(?= \S{0,40}?\d))|(?!)))[ \t]{0,20}+"
    r"(?:[\"'`「](?P<quoted>[^\n\"'`」]{4,2000}+)[\"'`」]|(?P<bare>[!#-&(-_a-~]{4,2000}+))"
)
_PLACEHOLDER = (
    r"(?i:x{4}|example|placeholder|redacted|change[_-]?(?:me|this|it)|replace[_-]?(?:me|this|with))"
    r"|(?:^|[^A-Za-z0-9])(?i:your|dummy|fake|sample|insert|todo|here$)|\*{3}|\.{3}|…|•|0{12}"
    r"|^(?:0?12345\d*\W?)?(?i:abcdef|abc123|abc-def)|^(?:sk-)?0?123456789"
    r"|^(?i:(?:secure|strong|new|test|my)_?p[a@]ss(?:w[o0]rd)?)123\W?$"
)
_REFERENCE = (
    r"^(?:[$%][A-Za-z_]\w*%?$|\$[{(]|[<{\[(]|%[(s]|[~.]{0,2}/[\w.-]+(?:/|$)|[A-Za-z]:[\\/]|&\w+\.|\w+://|arn:"
    r"|(?:env|vault|ssm|file|secrets?):|\$(?:2[aby]|argon2\w*|[156y])\$|(?i:sha\d+|md5)[:-]|pk_|ssh-)"
    r"|^[A-Za-z_][\w.:]*[(\[]|^[A-Za-z_]\w*(?:\??\.[A-Za-z_][A-Za-z_]*\d?)+!?$|^[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$"
    r"|^[a-z_.-]+(?:/[a-z_.-][a-z\d_.-]*)+$|\$\{|\{\{"
    # A file, a mail address, an Ethereum address, a link.
    r"|^[\w./-]+\.(?:[cm]?[jt]sx?|py|go|rs|md|json|ya?ml|toml|txt|log|png|pem|env|sh)(?::\d+)?$"
    r"|^[\w.+-]+@[a-z\d-]+(?:\.[a-z]{2,})+$|^0x[\da-fA-F]{40}$|\]\("
    # Markup, and the id that goes with a Google client's secret.
    r"|</\w+>|^\d{10,13}-[a-z\d]{30,32}(?![a-z\d])"
)
_COMMON = (
    r"(?i)(?:my|the|db|test|dev|some|user)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|test|admin|root"
    r"|guest|postgres|mysql|redis|user|foo|bar|none|null|true|false|string|required|optional|undefined)"
    r"|(?:argon2|[bs]crypt|pbkdf2|sha-?\d|md5|aes-?\d|rsa-?\d|[hre]s\d{3}|base\d\d|utf-?\d|oauth|1password"
    r"|ed25519)(?:[\w-]{0,12})|\d+[+-][a-z-]*"
)
_SAYS_WHAT_IT_IS = r"(?i)pass(?:word|wd|phrase)|secret|token|(?<![a-z])(?:key|pass|senha)(?![a-z])"
_FOR_BROWSERS = r"(?i)(?:public|anon)[\w ]{0,24}\W{1,5}$"
_SOLANA_ADDRESS = r"[1-9A-HJ-NP-Za-km-z]{43,44}"
_LOGIN = r"(?i)(?:user|login|account|\bid\b|mail|@|admin|root|아이디|계정)[^\n]*\n?[^\n]{0,8}$"
_NOT_A_SECRET_KEY = (
    r"(?i)(?:public|pub|publishable|primary|foreign|cache|sort|partition|idempotency|object|s3|host"
    r"|gpg|pgp|site|page|캐시|공개|公開|キャッシュ)[ _-]?$"
)
_CUT_VALUE = r"(?i)(://[^\s:/@]*+:(?!\d+[/…])|(?:password|secret|token|key) ?[=:] ?)[!-~]++…"
_SECRET_KEY = (
    r"(?i)(?:api|access|secret|private|account|auth|master|signing|encryption|license|app|admin"
    r"|service|subscription|액세스|시크릿|비밀|인증|암호화|アクセス|シークレット|秘密|認証|暗号化?)[ _-]?$"
)


@cache
def _token_pattern(cut: bool) -> re.Pattern[str]:
    bodies = (
        f"(?:{prefix})({chars}{{{4 if cut else least},4000}}+)"
        for _, prefix, chars, least in _TOKENS
    )
    start = r"(?:(?<![A-Za-z0-9])|(?<=\d{8})(?=:))"
    return re.compile(f"{start}(?:{'|'.join(bodies)}){'…' if cut else ''}")


def find_secrets(text: str) -> list[Secret]:
    """The credentials in `text`, in order and without overlaps."""
    found = [*_tokens(text), *_named(text), *_in_tables(text)]
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if apart and secret.start < apart[-1].end:
            last = apart[-1]
            apart[-1] = last._replace(
                end=max(last.end, secret.end), unmistakable=last.unmistakable or secret.unmistakable
            )
        else:
            apart.append(secret)
    return apart


def mask(text: str) -> str:
    """`text` with each credential replaced by dots, which do not give away its length."""
    pieces, position = [], 0
    for secret in find_secrets(text):
        pieces += [text[position : secret.start], MASK]
        position = secret.end
    text = "".join([*pieces, text[position:]])
    if "…" in text and len(text) < 1000:
        # An excerpt, as in the history, may end in the middle of a credential.
        text = _token_pattern(cut=True).sub(MASK + "…", text)
        text = compiled(_CUT_VALUE).sub(rf"\1{MASK}…", text)
    return text


def masked_throughout(value: object) -> object:
    """A text or any JSON value, with every text in it masked."""
    if isinstance(value, dict):
        return {key: masked_throughout(item) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_throughout(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _tokens(text: str) -> Iterator[Secret]:
    end = 0
    for at in _prefixes(text):
        # Most prefixes are the inside of a word, like the `sk-` of `task-list`.
        if at < end or (text[at - 1 : at].isascii() and text[at - 1 : at].isalpha()):
            continue
        if not (match := _token_pattern(cut=False).match(text, at)):
            continue
        group, end = match.lastindex or 0, match.end()
        label, body = _TOKENS[group - 1][0], match[group].rstrip(".")
        if match[0].startswith("eyJ") and body.count(".") < 2:
            continue
        before = text[max(0, at - 48) : at]
        if match[0].startswith(("eyJ", "AIza")) and compiled(_FOR_BROWSERS).search(before):
            continue
        if not _is_placeholder(body) and not _is_words(body):
            yield Secret(at, match.start(group) + len(body), label, True)


def _prefixes(text: str) -> Iterator[int]:
    """The offsets where an issuer's prefix stands in a word that is long enough for a token."""
    shape, end = text.encode("ascii", "replace").translate(_AS_X) + b" ", 0
    while (start := shape.find(_SHORTEST_TOKEN, end)) >= 0:
        end = shape.find(b" ", start)
        for prefix in matches(compiled(_PREFIX), text[start:end]):
            yield start + prefix.start()


def _named(text: str) -> Iterator[Secret]:
    """The credentials that the text before them gives away, such as `password=` or `Bearer`."""
    cues = f"{_OPENINGS}|{_NAMES}" if text.isascii() else f"{_OPENINGS}|{_NAMES}|{_CJK_NAMES}"
    ends: dict[str, int] = {}
    # İ is the one letter whose lower case is longer, which would shift every place after it.
    for cue in matches(compiled(cues), text.replace("İ", "i").lower()):
        for pattern, judge in _AFTER.get(cue[0], ((_ASSIGNMENT, _assigned),)):
            if cue.start() >= ends.get(pattern, 0) and (
                match := compiled(pattern).match(text, cue.start())
            ):
                ends[pattern] = match.end()
                yield from judge(match)


def _in_tables(text: str) -> Iterator[Secret]:
    """The credentials in tables, each cell judged as `name: value`. None is sure enough to refuse."""
    if "|" not in text:
        return
    for name, start, end in named_cells(text):
        label = f"{name[-_LONGEST_NAME:]}: "
        for secret in _named(label + text[start:end]):
            if secret.start == len(label):
                yield Secret(start, start + secret.end - secret.start, secret.label, False)


def _private_key(match: re.Match[str]) -> Iterator[Secret]:
    if len(set(match[1])) > 3:
        yield Secret(*match.span(1), "a private key", True)


def _in_url(match: re.Match[str]) -> Iterator[Secret]:
    user, password = match.groups()
    if password != user and _is_literal(password):
        yield Secret(*match.span(2), "a password in a URL", _is_strong(password))


def _in_header(match: re.Match[str]) -> Iterator[Secret]:
    if _is_literal(match[1]) and _is_random(match[1]):
        yield Secret(*match.span(1), "a token in an authorization header", True)


def _in_command(match: re.Match[str]) -> Iterator[Secret]:
    if _is_literal(match[1]) and _is_mixed(match[1]):
        yield Secret(*match.span(1), "a password", " / " not in match[0] and _is_strong(match[1]))


def _assigned(match: re.Match[str]) -> Iterator[Secret]:
    text, group = match.string, "quoted" if match["quoted"] else "bare"
    value = match["quoted"] or match["bare"].removesuffix("**").rstrip(".,;:)")
    value = re.split(r"&\w+=", value)[0]  # The next parameter of a URL.
    if not value.isascii() or not _is_literal(value):
        return
    start, sign = match.start(group), match["sign"]
    before = text[max(0, match.start() - 16) : match.start()]
    # `NAME=value` and `name: "value"` are settings; anything looser may be a sentence.
    setting = bool(sign) and (group == "quoted" or text[start - 1] == "=")
    if name := match["password"]:
        spelt_out = len(name) > 4 or not name.isascii()
        is_name = spelt_out or before.endswith("_") or text[start - 1] == "="
        # `PASS:` is a test's result, unless it ends a name such as `DB_PASS` or follows a user.
        if name.lower() == "pass" and not is_name and not _follows_a_user(match):
            return
        if len(value) >= 6 and ((setting and spelt_out) or _is_mixed(value)):
            yield Secret(
                start,
                start + len(value),
                "a password",
                bool(sign) and is_name and _is_strong(value),
            )
        return
    if compiled(r"[a-z]+\d*(?:[-_](?:[a-z]+|\d{1,3})){2,}").fullmatch(value):
        return  # People choose words for a password, but a key is made by a machine.
    if compiled(_FOR_BROWSERS).search(text[max(0, start - 48) : start]):
        return
    if match["key"] and compiled(_NOT_A_SECRET_KEY).search(before):
        return
    if (
        not before.endswith("_")
        and match[0][:5].lower() == "token"
        and compiled(_SOLANA_ADDRESS).fullmatch(value)
    ):
        return
    named = not match["key"] or bool(compiled(_SECRET_KEY).search(before))
    if _is_random(value) and (named or (len(value) >= 20 and before.endswith("_"))):
        yield Secret(start, start + len(value), "a key or token", named and len(value) >= 20)
    elif named and setting and len(value) >= 8 and _is_mixed(value):
        yield Secret(start, start + len(value), "a key or token", False)


def _follows_a_user(match: re.Match[str]) -> bool:
    before = match.string[max(0, match.start() - 60) : match.start()]
    return match[0][:4] != "PASS" and bool(compiled(_LOGIN).search(before))


_COMMANDS = ("--password ", "sshpass ", "mysql", "curl ", "login", "계정", "アカウント")
_AFTER: dict[str, tuple[tuple[str, Callable[[re.Match[str]], Iterator[Secret]]], ...]] = {
    "://": ((_URL, _in_url),),
    "-----begin ": ((_PRIVATE_KEY, _private_key),),
    **dict.fromkeys(("bearer ", "authorization"), ((_HEADER, _in_header),)),
    **dict.fromkeys(_COMMANDS, ((_OPTION, _in_command),)),
    "credential": ((_OPTION, _in_command), (_ASSIGNMENT, _assigned)),
}


def _is_placeholder(value: str) -> bool:
    return len(set(value)) < 3 or bool(compiled(_PLACEHOLDER).search(value))


def _is_literal(value: str) -> bool:
    """Whether this is a value itself: no stand-in, well-known default, or pointer to one."""
    return not (
        _is_placeholder(value)
        or compiled(_COMMON).fullmatch(value)
        or _describes_itself(value)
        or compiled(_REFERENCE).search(value[:200])
    )


def _describes_itself(value: str) -> bool:
    """Whether it reads like `dev-secret-32-chars`, `wrongpassword` or `Forgot password?`."""
    pieces = re.split("[-_ ]", value.rstrip("?.!"))
    return bool(compiled(_SAYS_WHAT_IT_IS).search(value)) and all(
        compiled(r"[A-Z]?[a-z]*(?:64|256|1234?5?6?)?|[A-Z]+|\d{1,3}").fullmatch(piece)
        for piece in pieces
    )


def _is_words(value: str) -> bool:
    """Whether it reads like `sk-learn-pipeline-v2`."""
    pieces = re.split(r"[-_./ ]", value)
    return len(pieces) > 2 and all(
        len(piece) <= 4 or (piece.isalpha() and (piece[1:].islower() or piece.isupper()))
        for piece in pieces
    ) and any(len(piece) > 4 for piece in pieces)  # fmt: skip


def _is_mixed(value: str) -> bool:
    has_letters = any(map(str.isalpha, value))
    return has_letters and " " not in value and any(c in "0123456789!@#$%^&*" for c in value)


def _is_strong(value: str) -> bool:
    return len(value) >= 8 and _is_mixed(value)


def _is_random(value: str) -> bool:
    if len(value) < 16 or " " in value or _is_words(value):
        return False
    capitals = sum(map(str.isupper, value)) / len(value)
    return _is_mixed(value) or 0.3 < capitals < 0.7


# Masking for lines that were cut out of their entry, as in a diff.

# Without its BEGIN line, a line of a private key is just base64. Hashes have only one letter case.
_KEY_LINE = regex(
    r"(?m)^[ \t]*+(?=.{0,80}?[a-z])(?=.{0,80}?[A-Z])[A-Za-z0-9+/]{40,}+={0,2}[ \t]*+$"
)


def mask_fragment(text: str) -> str:
    """`mask` for lines that were cut out of their entry, which may be the middle of a key."""
    return _KEY_LINE.sub(MASK, mask(text))


def mask_between(before: str, text: str, after: str) -> str:
    """`text` masked, also where a credential begins in what comes before it or ends after it."""
    pieces, position = [], 0
    for secret in find_secrets(before + text + after):
        start, end = secret.start - len(before), secret.end - len(before)
        if end > 0 and start < len(text):
            pieces += [text[position : max(start, 0)], MASK]
            position = end
    return "".join([*pieces, text[position:]])


# Masking text from a conversation. Nobody reads it back, so whatever may be a credential goes.

_CJK_CUES = f"{_CJK_NAMES}|로그인|인증|ログイン|認証"
_CUE = (
    r"(?i)pass(?:word|wd|phrase|code)|secret|token(?!i[sz])|credential|apikey|api[ _-]key|bearer"
    r"|cookie|log[ -]?in|sign[ -]?in|identified by|\bsudo -S|senha|passwort|contrase|mot de passe"
    r"|(?<![a-z])(?:pass|pwd?|pin|otp|keys?|creds|auth|session|sig|psk|admin|root)(?![a-z])"
    r"|secure|\buser(?:name)?\b|account|(?<= )(?-i:-U )|@[\w-]{1,60}\.[a-z.]{2,20} ?[/:,] "
    rf"|(?-i:(?<=[a-z])(?:Key|Pass|Pwd|Auth)(?![a-z]))|{_CJK_CUES}"
)
_BEFORE_CUE, _AFTER_CUE = 40, 80
"""How many characters away from such a word a value is still taken to belong to it."""
_PASSWORD_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|(?<![a-z])(?:pass|pwd?)(?![a-z])|(?:store|key|require)pass)"
)
_SECRET_NAME = rf"(?:{_PASSWORD_NAME}|secret|token(?![si])|(?:api|access|private|auth)[_-]?key)"
_VALUE = r"""(?:["'`]([^\n"'`]{3,200}+)["'`]|["'`]?([!#-&(-:=?-_a-~]{3,200}+))"""
# Where a value is a credential even if it is a plain word.
_VALUE_PLACES = (
    rf"""{_SECRET_NAME}\w{{0,30}}+(?:=|["'\]]{{0,2}} ?(?:=>|:=|[=:]) ?(?=["'])){_VALUE}""",
    rf"""{_PASSWORD_NAME}\w{{0,30}}+(?:\**:\**\s{{0,2}}| = |>|["']?\s{{1,20}}+value[:=] ?"""
    rf"""|(?:["'],)? (?=["'])){_VALUE}""",
    rf"(?:password|passphrase|\bpw)(?: (?:for|of|on|to) [\w .@-]{{1,40}}?)?(?: is| was|'s)(?: now)?:? {_VALUE}",
    rf"(?:(?:set|change)[^\n.]{{1,40}}password to|\buser\w* \S{{1,60}}(?: and)? password|requirepass) {_VALUE}",
    rf"""(?:login|auth|credentials?)\w{{0,20}}=?\(["'][^\n"']{{1,80}}["'], ?(?=["']){_VALUE}""",
    rf"(?:(?<![\w-])--?[\w-]{{0,20}}?{_SECRET_NAME}|\blogin \S{{1,60}} password|identified by) {_VALUE}",
    rf"(?:login|mysql\w*|mariadb|mongo\w*|sshpass|sqlcmd|zip|7z) [^\n]{{0,120}}?(?<= )-p ?{_VALUE}",
    rf"(?:redis-cli [^\n]{{0,120}}?(?<= )-a |(?<= )(?:-u|--user) [\"']?[\w.@-]{{1,60}}+:){_VALUE}",
    rf"(?:비밀번호|비번|암호|패스워드|パスワード|密码) ?[은는이가はが是:：]? ?{_VALUE}",
    r"://[^\s:/@]{0,100}+:(?!\d+/)(\S{1,200})@(?=[\w\[])",
    r"://([\w.~%-]{16,200}+)@",
    rf"""(?:{_SECRET_NAME}\w{{0,30}}+|api key|authorization(?!: \w+ \S)|\bpin|пароль)["']?: {_VALUE}""",
    rf"(?:\b(?:my|our|new) (?:\w+ )?(?:token|secret|key)|api key|\bpin|passwort|contraseña)"
    rf" (?:ist?|es) {_VALUE}",
    rf"(?:(?:this|following) (?:api key|token|password):?|wi-?fi password|securestring) {_VALUE}",
    rf"(?<!\S)(?!(?:what|which|this|it|here|where)\b){_VALUE}(?=\S{{0,3}} (?:is|as) (?:the|my|our)"
    r" (?:\w+ )?(?:password|api key|token)(?:[.,!\n]|$))",
    rf"\b(?:setx?|env) \S{{0,60}}?[_:]\w{{0,20}}?(?:{_PASSWORD_NAME}|secret|token|key) {_VALUE}",
    rf"\becho (?:-n )?{_VALUE}(?= ?\|[^\n]{{0,120}}?(?:-stdin|-with-token|sudo -S|chpasswd))",
    rf"(?:(?:token|stdin) <<<|vault login|secret [^\n]{{0,80}}?(?:--body|literal=\w+=)) ?{_VALUE}",
    rf"(?:(?:openssl [^\n]{{0,120}}?-k|ldap\w+ [^\n]{{0,120}}?-w|twine [^\n]{{0,120}}?-p) "
    rf"|sqlplus \w+/){_VALUE}",
    rf"(?:토큰|시크릿|API ?키|トークン|シークレット|API ?キー|密钥) ?[은는は是:：] ?「?{_VALUE}",
)
_SAYS_NO_VALUE = (
    r"(?i:[a-z]+(?:ed|ing|ly)|not|the|too|now|still|also|always|never|just|wrong|correct|empty"
    r"|invalid|valid|incorrect|blank|set|sent|kept|reset|str|int|bool|bytes|value|and|for|that)$"
    r"|[$%][A-Z_{(]|[<{\[(]|\*{3}|[\w.]+[(\[]|[A-Z]+(?:_[A-Z]+)+$|(?:self|process|settings|config)\."
)
_LONG_RUN = r"[A-Za-z0-9+/_-]{16,4000}+={0,2}"
_ANY_WORD = r"[!#-&*+\--9?-Z^_a-z~]{6,4000}+"
_READABLE = r"(?<![A-Za-z])[a-z]{3,}|[A-Z][a-z]{3,}|(?<![A-Za-z\d])[A-Z]{3,}(?![A-Za-z\d])"
_NAMES_A_COMMIT = (
    r"(?i)(?:commit|\bsha\d*|hash|revision|\bgit \w+|bisect\w*)[^\n]{0,20}?\b[\da-f]{40}$"
)
_PASSWORD_LIKE = (
    r"\d{6,}$|(?=.*[A-Za-z])(?!v?[\d.]+\w{0,4}$|\w+[.-]\d)"
    r"(?:.*\d|\w+[!#$%&*@^]+\w|[A-Z]\w+[#$%&*@^])"
)


def mask_conversation(text: str) -> str:
    """`mask` for what was said in a conversation: it also hides what only may be a credential."""
    spans = [(secret.start, secret.end) for secret in find_secrets(text)]
    spans += [*_placed_values(text), *_near_cues(text)]
    for run in matches(compiled(_LONG_RUN), text):
        with_its_name = text[max(0, run.start() - 40) : run.end()]
        if _is_machine_made(run[0]) and not compiled(_NAMES_A_COMMIT).search(with_its_name):
            spans.append(run.span())
    pieces, position = list[str](), 0
    for start, end in sorted(spans):
        if start > position or not pieces:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def _placed_values(text: str) -> Iterator[tuple[int, int]]:
    for place in _VALUE_PLACES:
        for match in matches(compiled(f"(?i){place}"), text):
            group = match.lastindex or 0
            value = match[group].rstrip(".,:)")
            if value and not (
                MASK in value
                or compiled(_SAYS_NO_VALUE).match(value)
                or compiled(_COMMON).fullmatch(value)
            ):
                yield match.start(group), match.start(group) + len(value)


def _near_cues(text: str) -> Iterator[tuple[int, int]]:
    """The words that look like a key or a password, and stand near a word such as `token`."""
    cues = [cue.span() for cue in matches(compiled(_CUE), text)]
    ends = [end for _, end in cues]
    for word in matches(compiled(_ANY_WORD), text) if cues else ():
        nearest = bisect_left(ends, word.start() - _AFTER_CUE)
        if nearest < len(cues) and cues[nearest][0] <= word.end() + _BEFORE_CUE:
            value = word[0].rstrip(".?*")
            is_name = compiled(_COMMON).fullmatch(value) or compiled(_REFERENCE).search(value[:200])
            if _is_machine_made(value) or (not is_name and compiled(_PASSWORD_LIKE).match(value)):
                yield word.start(), word.start() + len(value)


def _is_machine_made(value: str) -> bool:
    """Whether little of it reads as words, and it keeps changing between kinds of character."""
    readable = sum(map(len, compiled(_READABLE).findall(value)))
    changes = len(compiled(r"[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]").findall(value))
    if value.isalnum() and value.islower():  # Here any run of letters would pass for a word.
        changes += 2 * len(compiled(r"[^aeiouy\d]{5,}").findall(value))
        return len(value) >= 16 and changes >= 4
    return len(value) >= 16 and readable < 0.6 * len(value) and changes >= max(3, len(value) // 12)


# Putting credentials back into a text that was written from its masked form.


def unmasked(new: str, old: str) -> str | None:
    """`new`, with each line that is a masked line of `old` as it was.

    None if dots are left that may stand for a credential. Only whole lines are matched: put into
    other words, a password might no longer be recognised, and so be shown the next time.
    """
    if MASK not in new or not find_secrets(old):
        return new
    originals, lines = _masked_lines(old), new.split("\n")
    places: defaultdict[str, list[int]] = defaultdict(list)
    for number, line in enumerate(lines):
        if MASK in line:
            places[_bare(line)].append(number)
    for shown, numbers in places.items():
        known = originals[shown]
        if len(set(known)) == 1:
            known = known[:1] * len(numbers)
        if len(known) != len(numbers):
            return None
        for number, original in zip(numbers, known, strict=True):
            lines[number] = lines[number].replace(shown, original, 1)
    restored = "\n".join(lines)
    return restored if _hidden(restored) >= {s for s in _hidden(old) if s in restored} else None


def _hidden(text: str) -> set[str]:
    return {text[secret.start : secret.end] for secret in find_secrets(text)}


def _masked_lines(text: str) -> defaultdict[str, list[str]]:
    """Each line with dots in the masked text, and what it stands for. A key takes several lines."""
    shown, original, position = [""], [""], 0
    spans = [(secret.start, secret.end) for secret in find_secrets(text)]
    for start, end in (*spans, (len(text), len(text))):
        first, *others = text[position:start].split("\n")
        for lines, secret in ((shown, MASK if end > start else ""), (original, text[start:end])):
            lines[-1] += first
            lines += others
            lines[-1] += secret
        position = end
    found: defaultdict[str, list[str]] = defaultdict(list)
    for line, was in zip(shown, original, strict=True):
        if MASK in line:
            found[_bare(line)].append(_bare(was))
    return found


def _bare(line: str) -> str:
    return line.strip().removeprefix("- ").removeprefix("* ")
