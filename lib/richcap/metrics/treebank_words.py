"""The words and characters that Stanford's tokenizer treats specially, found by trying them."""

import re
import unicodedata
from functools import cache


def _any_of(words: str) -> str:
    """A pattern for any of `words` in any case, except that a capital must stay one."""
    spelt = (re.sub("[A-Z]", r"(?-i:\g<0>)", word) for word in words.split())
    return f"(?i:{'|'.join(sorted(spelt, key=len, reverse=True))})"


# Abbreviations keep their full stop. These come before a name,
TITLE = _any_of("""
    adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr drs
    elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt natl
    pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs wm
    m(?-i:[ft])g a\\.k\\.a
""")
# these can end a sentence,
CLOSING = _any_of("""
    al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec esq
    est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn mo mon
    mont neb nev nov oct okla penn plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue tues
    univ va vt wed wis wisc wyo Ark Az Del Ill La Mass Miss Ore Pa Tex Wash pp?t(?-i:[ey])s?
    ph\\.d ed\\.d
""")
# and these count only before a number.
NUMBERING = _any_of("art ca fig figs no nos op pp prop")

# After "B." one of these shows that the stop ended a sentence, and B was no initial.
OPENER = _any_of("""
    A About According Additionally After An As At But Earlier He Her Here However If In It Last
    Many More Mr\\. Ms\\. Now Once One Other Our She Since So Some Such That The Their Then There
    These They This We What When While Yet You
""")
FILE_TYPE = _any_of("""
    bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php pl
    png ppt ps py sql tar txt wav x xml zip
""")
TWO_IN_ONE = "(?i:can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))"

# The rules see a caption with each of these in place of every other character of its kind.
LETTER, MARK, DIGIT, SPACE, SYMBOL, IGNORED = "é", "\u0301", "\u0660", "\u2000", "©", "\0"

_OWN_RULES = re.compile(
    "[\0-\x80\x91-\x94\x96\x97\xa0¢£¤«\xad»¼½¾²³¹\u058a\u2010\u2011–—―‘’‚‛“”„‟…‹›⁄₠€⅓⅔⁰⁴-⁻₀-₋、]"
)
_MARKS = re.compile(
    "[\u02c2-\u036f\u0375\u0384\u0385\u03f6\u0483-\u0487\u055a-\u055f\u0591-\u05bd\u05bf\u05c1"
    "\u05c2\u05c4\u05c5\u05c7\u0615-\u061a\u064b-\u065e\u0670\u06d6-\u06ed\u06fd\u06fe\u070f-\u07f3"
    "\u0900-\u0903\u093c-\u094e\u0951-\u0955\u0962\u0963\u0981-\u09e3\u0a01-\u0a4f\u0a81-\u0acf"
    "\u0b82\u0bbe-\u0bcd\u0c01-\u0c03\u0c3e-\u0c56\u0d3e-\u0d48\u0e31-\u0e3a\u0e47-\u0e4e"
    "\u0eb1-\u0ecd]"
)
_SYMBOLS = re.compile(
    "[\xa1-\xf7\u037e\u0387\u0589\u05be-\u05f4\u0600-\u0603\u0606-\u060c\u0614\u061b\u061e\u061f"
    "\u066a\u066d\u06d4\u0700-\u070d\u07f6-\u07f8\u0964\u0965\u0e3f\u0e4f\u1fbd\u2016-\u2023"
    "\u2030-\u203b\u203e-\u2042\u207c-\u208e\u20a4\u2100-\u214f\u2155-\u215e\u2190-\u2bff\u3001"
    "\u3002\u3012\u30fb\uff01-\uff65\uffe0\uffe1\uffe5\uffe6]"
)


@cache
def stand_in(character: str) -> str:
    if _OWN_RULES.match(character):
        return character
    if ord(character) > 0xFFFF:  # emoji, among others
        return IGNORED
    category = unicodedata.category(character)
    if category[0] == "L":
        return LETTER
    if category == "Nd":
        return DIGIT
    if "\u2000" <= character <= "\u200a" or character == "\u3000":
        return SPACE
    if _MARKS.match(character):
        return MARK
    return SYMBOL if _SYMBOLS.match(character) else IGNORED
