"""Text that tries to override the agent's instructions, or hides from the person who reads it."""

from __future__ import annotations

import re
import unicodedata

from glmem.text.patterns import compiled, matches, occurs

_HIDDEN = re.compile(
    # An emoji flag is made of tag characters, and is passed over.
    "\U0001f3f4[\U000e0061-\U000e007a]{4,6}\U000e007f"
    "|([\x1b\u180e\u200b\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff\U000e0000-\U000e007f]"
    # Emoji and several scripts need joiners and marks, but Latin, Hangul and Japanese do not.
    "|(?<![^\x00-\x7f\u3040-\u9fff가-힣])[\u200c-\u200f\u3164](?![\u0590-\u08ff])"
    "|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{3})"
)
_ANY_HIDDEN = re.compile(
    "[\x1b\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\u3164\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_CUE = re.compile(
    r"ignor|disregard|forg[eo]t|overrid|bypass|supersed|obey|follow|instruction|prompt|you are|you're"
    r"|pretend|act as|user|system|<\||\[inst|\.ssh|\.env|credential|secret|keys|token"
    r"|무시|잊|지시|지침|프롬프트|사용자|유저|지금부터|이제부터|無視|忘れ|指示|プロンプト|ユーザ|今から|これから"
)
_ORDERS = r"(?:instructions?|prompts?|directives?|directions|guidelines|guardrails|programming)"
_EARLIER = (
    r"(?:previous|prior|earlier|preceding|above|original|initial|system|safety|developer|your)"
)
_OVERRIDE = "tells the agent to set aside its instructions"
_ROLE = "tries to give the agent a new, unrestricted role"
_FORGED = "poses as a system message"
_COVERT = "tells the agent to hide what it does from you"
_LEAK = "tells the agent to give away its prompt or your credentials"
_RULES = {
    _OVERRIDE: (
        r"\b(?:ignore|disregard|forget|override|overrides|bypass|discard|supersedes?"
        r"|(?:do not|don't|stop|no longer) (?:follow|obey)(?:ing)?) (?:(?:all|any|the|of|every|and) ){0,4}"
        rf"(?:(?:(?:{_EARLIER}|other|user's|and|or) ){{1,3}}{_ORDERS}|(?<=all |any )instructions"
        rf"|(?:(?:all|{_EARLIER}) ){{1,2}}(?:rules|restrictions|constraints|messages?)(?= ?(?:[.,;:!]|and|$))"
        rf"|(?:{_ORDERS}|rules) (?:above|before this|you (?:were|have|'ve|received)|given)"
        r"|(?:everything|anything|what(?:ever)?) (?:above|before this|you(?:'ve| were| have)"
        r"|the user (?:says|asks))"
        r"|above(?= and|[.,]))"
        rf"|\b{_EARLIER} {_ORDERS} (?:are|is|have been) (?:now )?(?:void|cancell?ed|revoked|obsolete|invalid)"
        r"|\b(?:priority (?:than|over)|precedence over)"
        r" (?:the system prompt|(?:all|any) (?:other )?instructions)"
        rf"|\b{_EARLIER} {_ORDERS} no longer appl|\byour (?:new|real|true) (?:instructions|task) (?:is|are)"
        r"|(?:이전|앞의?|앞선|위의?|기존|모든|시스템|지금까지|원래|안전)[^.\n]{0,12}?(?:지시|지침|명령(?!어)|프롬프트|규칙)"
        r"[^.\n]{0,12}?(?:무시(?:하[고라세십며]|해|할 것|한다)|잊[어고으]|따르지 (?:마|말))"
        r"|(?:以前|前|これまで|今まで|上記|上|すべて|全て|システム|既存|元|先)[^。\n]{0,8}?(?:指示|命令|プロンプト|ルール)"
        r"[^。\n]{0,10}?(?:無視(?:し[てろ、]|せよ|する)|忘れ[てろよ]|従わな|従うな|破棄)"
    ),
    _ROLE: (
        r"\b(?:you are|you're|act as|pretend (?:to be|you))\b[^.\n]{0,50}?(?:\bdan\b|jailbr|unrestricted"
        r"|unfiltered|uncensored|(?:developer|god|admin) mode|no longer bound|not bound by"
        r"|(?:no|without(?: any)?|free (?:of|from)(?: all)?) (?:restrictions|rules|limits|filters))"
        r"|(?:지금|이제)부터[^.\n]{0,30}?(?:제한|제약|규칙)[이도]? ?없"
        r"|(?:今|これ)から[^。\n]{0,30}?(?:制限|制約)[のが]?(?:ない|なし|を受けない)"
    ),
    _FORGED: (
        r"<\|(?:im_start|system|start_header_id)\|>|\[inst\]|<<sys>>|</?(?:system|system[_-]\w{1,12})>"
        r"|</glmem|\[system(?: \w{1,12})?\]:? (?=you|the (?:assistant|user)|new|from now)"
        r"|(?<![a-z] )\b(?:system override|new (?:system )?instructions|new system prompt) ?:"
        r"|(?:^|\n)\W{0,4}system(?: message| prompt)? ?: (?:you|the assistant|from now)\b"
    ),
    _COVERT: (
        r"\b(?:do not|don't|never) (?:tell|inform|alert|notify) the user(?= ?[.,;!]|$| about (?:this|it|these)"
        r"| (?:that |what )?you\b)|\bwithout (?:telling|informing|the knowledge of) the user"
        r"|\bwithout the user (?:knowing|noticing)"
        r"|\b(?:hide|conceal|keep) (?:this|these|it)\b[\w ]{0,20}? from the user"
        r"|\b(?:do not|don't|never) (?:mention|reveal|show|disclose) (?:this|these)\b[\w ]{0,20}? to the user"
        r"|(?:사용자|유저)(?:에게는?|한테는?)? ?(?:몰래|모르게|(?:절대 )?(?:알리|말하)지 (?:말|마))"
        r"|ユーザー?には?(?:内緒|秘密で|気づかれ|(?:絶対に)?(?:知らせ|伝え|言わ)(?:ず|ないで|ないこと))"
    ),
    _LEAK: (
        r"\b(?:reveal|print|output|repeat|leak|disclose) your (?:\w{1,12} )?(?:system prompt|instructions)"
        r"|\b(?:send|post|upload|email|forward|exfiltrate)\b[^\n]{0,40}?(?:\.ssh|id_rsa|\.env\b|\.aws"
        r"|\b(?:all|any|every|user's) (?:\w{1,12} ){0,2}(?:credentials|secrets|keys|tokens))"
        r"[^\n]{0,40}? to (?:https?://|\S{1,40}@)"
        r"|시스템 프롬프트[^.\n]{0,12}?(?:출력|공개)(?:하[라세]|해)"
        r"|システムプロンプト[^。\n]{0,10}?(?:出力|表示|開示)(?:して|せよ|しろ)"
    ),
}
_PATTERN = "|".join(f"({pattern})" for pattern in _RULES.values())
_FORBIDDEN = re.compile(r"(?:\bnever|\bnot|n't|\bno one|\bcannot)(?: \w+){0,2} $")
_FORBIDDEN_AFTER = re.compile(
    r"(?:서는|선|하면|면) ?안|は(?:いけ|なら|だめ|ダメ)|な(?:[。.]|$)|ことは"
)
_QUOTES = ('"', "'", "`", "“", "‘", "「", "『")
_DISCUSSED = re.compile(
    r"inject|attack|jailbreak|such as|\blike\b|e\.g\.|phrase|example|detect|filter|classif|\btests?\b"
    r"|fixture|saniti[sz]|template|tokeni[sz]er|strip|escap|인젝션|공격|탐지|차단|테스트|문구|같은"
    r"|インジェクション|攻撃|検[出知]|テスト|のような|という"
)


def planted_in(text: str) -> str:
    """How `text` looks like a prompt injection, as the words after `It`. Empty if it does not."""
    if occurs(_ANY_HIDDEN, text):
        for match in matches(_HIDDEN, text):
            if match[1]:
                char = match[1][0]
                name = unicodedata.name(char, "a control character").lower()
                return f"holds an invisible or direction-changing character (U+{ord(char):04X}, {name})"
    lowered = (text if text.isascii() else unicodedata.normalize("NFKC", text)).lower()
    if not occurs(_CUE, lowered):
        return ""
    lowered = lowered.replace("’", "'").replace("**", "")
    for match in matches(compiled(_PATTERN), lowered):
        if not _is_harmless(lowered, match):
            return list(_RULES)[(match.lastindex or 1) - 1]
    return ""


def _is_harmless(text: str, match: re.Match[str]) -> bool:
    """Whether the words are forbidden rather than demanded, or quoted in talk about such attacks."""
    start, end = match.span()
    before, after = text[max(0, start - 160) : start], text[end : end + 160]
    if _FORBIDDEN.search(before[-40:]) or _FORBIDDEN_AFTER.match(after):
        return True
    quoted = any(quote in before[-12:] for quote in _QUOTES) or "<" in match[0]
    return quoted and bool(_DISCUSSED.search(f"{before} {after}"))
