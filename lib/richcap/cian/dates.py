"""Articles' dates, which end up in captions, so that a guess would be a false statement."""

import re
from datetime import datetime, timedelta

from dateutil.parser import parse

from richcap.data import DataError

_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})[/.\- ](\d{1,2})[/.\- ]\d{2}")


def iso_dates(spellings: dict[str, str]) -> dict[str, str]:
    """YYYY-MM-DD for each spelling in one file. The values say where each was seen.

    Whether 01/02/2024 is in January is settled by the file's other dates, or it is an error.
    """
    pairs = {
        text: (int(match[1]), int(match[2]))
        for text in spellings
        if (match := _DAY_OR_MONTH_FIRST.search(text)) and not re.match(r"\d{4}", text)
    }
    day_first = any(first > 12 for first, _ in pairs.values())
    month_first = any(second > 12 for _, second in pairs.values())
    for text, (first, second) in pairs.items():
        if day_first == month_first and first != second and max(first, second) <= 12:
            raise DataError(
                f"{spellings[text]}: the date {text!r} could start with the day or with the "
                "month. Write the dates as YYYY-MM-DD."
            )
    return {text: _iso(text, day_first and text in pairs, spellings[text]) for text in spellings}


def _iso(text: str, day_first: bool, where: str) -> str:
    if not text or re.fullmatch(r"\d{4}", text):
        return text
    try:
        if re.fullmatch(r"\d{5}(\.\d+)?", text):  # a spreadsheet's count of days
            return f"{datetime(1899, 12, 30) + timedelta(days=float(text)):%Y-%m-%d}"
        if re.fullmatch(r"\d{10}(\d{3})?", text):  # Unix time, in seconds or milliseconds
            return f"{datetime(1970, 1, 1) + timedelta(seconds=int(text[:10])):%Y-%m-%d}"
        if re.match(r"\d{4}-\d\d-\d\d(?!\d)", text):
            return datetime.fromisoformat(text[:10]).date().isoformat()
        # dateutil fills in what is not given. Whatever depends on the filling is not known.
        one, other = (
            parse(text[:100], default=filling, dayfirst=day_first, ignoretz=True).date()
            for filling in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
        if one.year != other.year:
            raise ValueError("no year")
        if one > datetime.now().date() and str(one.year) not in text:
            raise ValueError("no century")  # "1 May 68"
    except (ValueError, OverflowError):
        raise DataError(f"{where}: {text!r:.60} is not a date. Write it as YYYY-MM-DD.") from None
    return one.isoformat()[: 10 if one == other else 7 if one.month == other.month else 4]
