"""What counts as a token. At each place the longest match wins and, in a tie, the earlier rule.

Where a pattern has a group, only the group is the token. The rest is what must follow it: that
counts towards the match's length, and is then read again.
"""

import re
from collections.abc import Callable

from richcap.metrics import treebank_words as words

DIGIT = f"[0-9{words.DIGIT}]"
ALNUM = f"[A-Za-z0-9{words.LETTER}{words.DIGIT}]"
LETTER = f"(?:[A-Za-z{words.LETTER}{words.MARK}\xad]|&[aeiouAEIOU](?i:acute|grave|uml);)"
ALPHA = f"[A-Za-z{words.LETTER}]"
SPACE = f"[ \t\n\xa0{words.SPACE}]"
APOSTROPHE = "(?:['’\x92]|&apos;)"
APOSTROPHE_LIKE = "(?:['’\x92`‘‛\x91]|&apos;)"

WORD = rf"{LETTER}(?:{LETTER}|{DIGIT})*+(?:[.!?]{LETTER}(?:{LETTER}|{DIGIT})*+)*"
CLITIC = f"{APOSTROPHE}(?i:[smd]|re|ve|ll)"
NOT = f"[nN]{APOSTROPHE_LIKE}[tT]"
INITIALS = r"(?:(?i:(?:canada|sino|korean|eu|japan|non)-u\.s|u\.s\.-u\.(?:k|s\.s\.r))"
INITIALS += r"|[A-Za-z](?:\.[A-Za-z])+)"
PART = f"(?:[dDoOlL]{APOSTROPHE_LIKE}{ALNUM})?{ALNUM}++"  # o'clock
COMPOUND = f"{PART}(?:[-_\u058a\u2010\u2011]{PART})*"  # 10-year-old
DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,\xad]*+(?:-(?:{INITIALS}\.|[A-Za-z0-9\xad]++))+"
FIRM = r"[A-Z]++(?:(?:(?i:&amp;)|[+&])[A-Z]++)+"  # AT&T
SLASH_PART = "[A-Za-z0-9]++(?:-[A-Za-z]++){0,2}"
NAME = "[A-Za-z][A-Za-z0-9_:.-]*+"
ATTRIBUTE = rf""" +{NAME}(?: *= *(?:'[^'\n]*'|"[^"\n]*"))?"""
TAG = rf"<(?:[!?][A-Za-z-][^>\n]*+|/{NAME} *|{NAME}(?:{ATTRIBUTE})* *+/? *)>"
AREA_CODE = r"(?:\(\d{2,3}\)[ \xa0]?|\+{0,2}(?:\d{2,4}[- \xa0])?\d{2,4}[- \xa0])"
URL_REST = r"""[^ \t\n"<>|()]+[^ \t\n"<>|(){}.!?,-]"""
MAIL_PART = r"""[^ \t\n"<>|(){}.\xa0]+"""
EYE = r"[-^x=~<>']"

BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
SPELLINGS = BRACKETS | {"£": "#", "¢": "cents", "¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3"}
SPELLINGS |= {"⅔": "2/3", "&amp;": "&", "&lt;": "<", "&gt;": ">"} | dict.fromkeys("\x80¤₠€", "$")
QUOTES = dict.fromkeys("‘‛‹\x91", "`") | dict.fromkeys("’›\x92", "'")
QUOTES |= dict.fromkeys("“«\x93", "``") | dict.fromkeys("”»\x94", "''")
QUOTE_TABLE = str.maketrans(QUOTES)


def as_is(token: str) -> str:
    return token


def dropped(token: str) -> str:
    return ""


def unhyphenated(token: str) -> str:
    return token.replace("\xad", "")


def plain_quotes(token: str) -> str:
    return token.replace("&apos;", "'").translate(QUOTE_TABLE)


def respelt(token: str) -> str:
    return SPELLINGS[token]


def plain_ampersand(token: str) -> str:
    return token.replace("&amp;", "&")


def unbroken(token: str) -> str:
    return token.replace(" ", "\xa0")


def named_brackets(token: str) -> str:
    return unbroken(token).replace("(", "-lrb-").replace(")", "-rrb-")


_RULES: list[tuple[str, Callable[[str], str]]] = [
    # Contractions: can|not, 't|is, he|'s, do|n't
    (f"({words.TWO_IN_ONE})(?i:not|na|ta|me)", as_is),
    ("('[tT])(?i:is|was)", as_is),
    (f"({WORD}){CLITIC}", unhyphenated),
    (f"([A-Za-z\xad]*[A-MO-Za-mo-z]\xad*){NOT}", unhyphenated),
    (WORD, unhyphenated),
    # Words that keep their apostrophe: rock 'n' roll, the '90s, N'Golo, ma'am, y'|all
    (f"{APOSTROPHE}(?i:n{APOSTROPHE}?|em|cause|till?|[2-9]0s)", as_is),
    (f"(?i:[ldj]|dunkin|somethin|ol){APOSTROPHE}", as_is),
    (f"[A-HJ-XZn]{APOSTROPHE_LIKE}{ALPHA}{{2,}}", as_is),
    (f"{ALPHA}+[aeiouyAEIOUY]{APOSTROPHE_LIKE}[aeiouA-Z]{ALPHA}*", as_is),
    (r"(?i:cont'd\.?|nor'easter|c'mon|e'er|s'mores|ev'ry|li'l|nat'l)", as_is),
    (f"[oO]{APOSTROPHE_LIKE}[oO]", as_is),
    (f"([yY]{APOSTROPHE}){ALPHA}", as_is),
    # The web
    (TAG, unbroken),
    (r"""(?i:https?)://[^ \t\n"<>|(){}]+[^ \t\n"<>|(){}.!?,-]""", as_is),
    (rf"""(?i:www)\.(?:[^ \t\n"<>|(){{}}.!?,]++\.)+[A-Za-z]{{2,4}}(?:/{URL_REST})?""", as_is),
    (rf"""(?:[^ \t\n"`'<>|(){{}}!$,-_]++\.)+(?i:com|net|org|edu)(?:/{URL_REST})?""", as_is),
    (rf"""(?:<|&lt;)?[A-Za-z0-9][^ \t\n"<>|(){{}}\xa0]*@(?:{MAIL_PART}\.)*{MAIL_PART}>?""", as_is),
    (f"@[A-Za-z_][A-Za-z0-9_]*|#{LETTER}+", as_is),
    (f"({CLITIC})[^A-Za-z]", plain_quotes),
    (f"({NOT})[^A-Za-z]", plain_quotes),
    # Numbers: dates, 1,000.5, x², 1 1/2, '99
    (f"{DIGIT}{{1,2}}[-/]{DIGIT}{{1,2}}[-/]{DIGIT}{{2,4}}", as_is),
    (f"[-+]?(?:{DIGIT}*+(?:[.:,\xad]{DIGIT}+)+|{DIGIT}+)", unhyphenated),
    ("[⁺⁻₊₋]?(?:[⁰¹²³⁴-⁹]+|[₀-₉]+)", as_is),
    (rf"(?:{DIGIT}{{1,4}}[- \xa0])?{DIGIT}{{1,4}}(?:\\?/|⁄){DIGIT}{{1,4}}", unbroken),
    (f"({APOSTROPHE}[0-9][0-9]){SPACE}", as_is),
    (r"(?i:-[lr][rcs]b-|c\.d\.s|pro-|anti-|s&(?:amp;)?(?:p-500|ls)|c\+\+|[cf]#)", plain_ampersand),
    (f"(?i:cap{APOSTROPHE}n|c{APOSTROPHE}est)", as_is),
    (rf"{SLASH_PART}(?:\\?/{SLASH_PART}){{1,2}}", as_is),
    (r"[A-Z]*\$", as_is),
    # Full stops that belong to a word
    (rf"([A-Za-z])\.{SPACE}+(?:{words.OPENER}|{TAG}){SPACE}", as_is),
    (rf"({words.NUMBERING}\.){SPACE}?{DIGIT}", as_is),
    (rf"({words.CLOSING}\.)[\s\S]{{2}}", as_is),
    (rf"(?:{INITIALS}|{words.TITLE}|[A-Za-z])\.", as_is),
    (f"({INITIALS}){SPACE}", as_is),
    *[(rf"({word}\.)[,;:、]", unhyphenated) for word in (WORD, DOTTED_COMPOUND, COMPOUND, FIRM)],
    (rf"((?:(?:{LETTER}|{DIGIT})++\.)+{words.FILE_TYPE})(?:{SPACE}|[.?!,])", as_is),
    # Telephone numbers
    (AREA_CODE + r"\d{3,4}[- \xa0]?\d{3,5}", named_brackets),
    (r"(?:\+{0,2}\d{2,4}\.)?\d{2,4}\.\d{3,4}\.\d{3,5}", as_is),
    # Smileys
    (r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])[^A-Za-z0-9]", named_brackets),
    (rf"{EYE}_{EYE}|\((?:{EYE}[_.]?{EYE}|[\^x=~<>']-[\^x=~<>'`])\)", named_brackets),
    # Words with hyphens and ampersands
    (DOTTED_COMPOUND, unhyphenated),
    (COMPOUND, as_is),
    (FIRM, plain_ampersand),
    # Punctuation. Two quotation marks in a row make one token, which is then not dropped.
    (r"(')[A-Za-z][^ \t\n\xa0]", dropped),
    (CLITIC, plain_quotes),
    (NOT, plain_quotes),
    ("''|'|&apos;|[`‘-‟‹›«»\x91-\x94]{1,2}", plain_quotes),
    (r'\.{3,5}|-{3,4}(?!-)|["…–—―\x96\x97]|(?i:&(?:quot|nbsp|md|mdash|ndash);)', dropped),
    (r"[()\[\]{}£¢¼½¾⅓⅔\x80¤₠€]|(?i:&(?:amp|lt|gt);)", respelt),
    (r"-+|[?!]+|\*+|(?:\\\*){1,3}|@+|#+|_+|<<|>>|&#[0-9]+;", as_is),
    (f"[!-~{words.SYMBOL}、⁄⁺⁻₊₋]", as_is),
]
RULES = [(re.compile(pattern, re.ASCII).match, rewrite) for pattern, rewrite in _RULES]
