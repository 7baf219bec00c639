"""The evidence of a route in languages other than English: a verb of motion with a destination, or RxR's length."""

import re

from appliance.mission.instructions import names_a_stop

_GAP = r"[^.,!?]{0,40}"
# A direction is no destination: "nach hinten" and "vers la gauche" name nothing to see.
_LEADS_SOMEWHERE_IN = {
    "German": rf"\b(?:geh|lauf|fahr|komm)(?:e|en)?\b{_GAP}\b(?:zu[rm]|ins|(?:in|zu|durch|an) d\w\w) (?!seite)\w"
    r"|\b(?:such|find|verlass)e (?:d|ein)\w+ \w",
    "French": rf"\b(?:va|allez|(?:marche|avance|entre|passe)z?)\b{_GAP}(?:\bau |(?:à|dans|vers|par) l(?:[ae]s? |'))"
    r"(?!gauche|droite|arrière|avant)\w|\b(?:trouve|cherche)z? l(?:[ae]s? |')\w",
    "Spanish and Portuguese": rf"\b(?:ve|vaya|vá|vai|camina|anda|entra|sigue|siga)\b{_GAP}"
    r"\b(?:al|ao|à|(?:a|en|hasta|hacia|por|para|até) (?:el|la|a|o)) (?!izquierda|derecha|esquerda|direita)\w"
    r"|\b(?:busca|encuentra) (?:el|la) \w",
    "Italian": rf"\b(?:vai|cammina|entra)\b{_GAP}\b(?:in|al|alla|nel|nella|verso (?:il|la)) "
    r"(?!avanti|destra|sinistra)\w",
    "Russian and Ukrainian": rf"\b(?:иди|пройди|подойди|зайди|йди|іди)(?:те)?\b{_GAP}"
    r"\b(?:в|на|к|до|через) (?!\d|лев|прав|метр|шаг|сторон)\w|\bнайди(?:те)? \w",  # noqa: RUF001 - it is Cyrillic.
    "Chinese": r"(?:走到|走进|走出|走向|前往|回到|进入|穿过|(?<![过回出下上进])去|找)"
    r"(?![\d左右两吧]|[前后](?![台门厅院])|一(?![楼层号]))\w{2}",
    "Japanese": r"(?:(?<![前ろ左右])|(?<=の前))(?:に|へ|まで)"
    r"(?:行って|行け|進んで|進め|向かって|歩いて|入って)|を探して",
    "Korean": r"(?<![앞뒤쪽])(?<![앞쪽]으)(?:로|에|까지) (?:가|걸어|들어가|이동)",
    "Hindi": rf"(?:में|तक|के पास|की ओर){_GAP}(?:जाओ|जाइए|जाएं|जाएँ|चलो|चलिए|चलें|बढ़)",
    "Telugu": rf"(?<!వెనక్)(?<!ముందు)(?:కి|కు) {_GAP}(?:వెళ్|నడ)",
    "Arabic": r"(?:اذهب|امش|توجه) (?:إلى|الى|نحو) (?!الخلف|الأمام|اليمين|اليسار)\w",
}
_LEADS_SOMEWHERE = re.compile("|".join(_LEADS_SOMEWHERE_IN.values()))
_FORBIDS_OR_DEFERS = re.compile(
    r"\b(?:nicht|nie|niemals|kein\w*|später|morgen|ne|pas|jamais|demain|nunca|mañana|não|non|не|нельзя|завтра|لا)\b"
    r"|(?:\d ?|\bum \w+ )uhr\b|\bum halb\b|\bno\b(?! (?:corredor|quarto|fim|final)\b)"  # In Portuguese it is "in the".
    r"|不|别|勿|禁止|明天|吗|ないで|いけ|だめ|ダメ|지 ?마|안 ?[돼됩]|मत | न |नहीं|వద్దు|[?؟]"
)
_SETS_A_CONDITION = re.compile(
    r"\b(?:wenn|falls|sobald|nachdem|si|quand|lorsque|dès qu\w*|cuando|quando|если|когда|якщо|коли|إذا|عندما)\b"
    r"|如果|的时候|たら|अगर "
)
_BACKWARDS = re.compile(r"rückwärts|reculons|en arrière|atrás|de ré\b|indietro|задом|倒退|后退|倒着|後ろ向き|後退|후진")
_HINDI_OR_TELUGU = re.compile(r"(?=\w)[\u0900-\u097f\u0c00-\u0c7f]")
# Few stops, greetings or measured moves have so many, and a route of RxR has several times as many.
_LETTERS_OF_A_LONG_ROUTE = 60


def is_foreign_route(text: str) -> bool:
    # Further on in a long route, a negation or a stop only describes the way.
    opening = re.split(r"[.,।]", text)[0]
    if len(_HINDI_OR_TELUGU.findall(text)) >= _LETTERS_OF_A_LONG_ROUTE and not names_a_stop(opening):
        return not _FORBIDS_OR_DEFERS.search(opening)
    is_in_doubt = any(words.search(text) for words in (_FORBIDS_OR_DEFERS, _SETS_A_CONDITION, _BACKWARDS))
    return bool(_LEADS_SOMEWHERE.search(text)) and not is_in_doubt
