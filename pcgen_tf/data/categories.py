"""The names of categories, and choosing among them."""

import re
from collections.abc import Iterable

from pcgen_tf.errors import InputError

# ShapeNetCore's WordNet offsets. The first name is the one that we use.
_SYNSETS = """
02691156 airplane aeroplane plane; 02747177 trash_bin tin_can ashcan; 02773838 bag; 02801938 basket;
02808440 bathtub; 02818832 bed; 02828884 bench; 02834778 bicycle; 02843684 birdhouse; 02858304 boat;
02871439 bookshelf; 02876657 bottle; 02880940 bowl; 02924116 bus; 02933112 cabinet; 02942699 camera;
02946921 can; 02954340 cap; 02958343 car; 02992529 cellphone; 03001627 chair; 03046257 clock;
03085013 keyboard; 03207941 dishwasher; 03211117 display monitor; 03261776 earphone;
03325088 faucet; 03337140 file_cabinet file; 03467517 guitar; 03513137 helmet; 03593526 jar;
03624134 knife; 03636649 lamp; 03642806 laptop; 03691459 loudspeaker speaker; 03710193 mailbox;
03759954 microphone; 03761084 microwave; 03790512 motorbike motorcycle; 03797390 mug;
03928116 piano; 03938244 pillow; 03948459 pistol; 03991062 flowerpot pot; 04004475 printer;
04074963 remote remote_control; 04090263 rifle; 04099429 rocket; 04225987 skateboard;
04256520 sofa couch; 04330267 stove; 04379243 table; 04401088 telephone; 04460130 tower;
04468005 train; 04530566 watercraft vessel; 04554684 washer
"""
_SPELLINGS = [entry.split() for entry in _SYNSETS.split(";")]
_NAME_OF = {synset: names[0] for synset, *names in _SPELLINGS}
_KEY_OF = {
    name.replace("_", ""): synset for synset, *names in _SPELLINGS for name in (synset, *names)
}


class UncategorizedError(InputError):
    """A category was asked of shapes that have none."""


def is_synset(text: str) -> bool:
    return re.fullmatch(r"\d{8}", text) is not None


def is_known_category(text: str) -> bool:
    """Tells whether a text is a synset, or the name of one of ShapeNet's categories."""
    return is_synset(key_of(text))


def category_name(text: str) -> str:
    return _NAME_OF.get(text, text)


def sorted_names(names: Iterable[str]) -> list[str]:
    """Gives each name once, with numbers in their natural order."""
    return sorted(set(names) - {""}, key=lambda name: (int(name) if name.isdecimal() else 0, name))


class CategoryFilter:
    """Accepts the categories asked for by name or synset, or all if none is."""

    def __init__(self, wanted: str | Iterable[str] | None) -> None:
        words = [wanted] if isinstance(wanted, str) else wanted or []
        names = (name.strip() for word in words for name in str(word).split(","))
        self._wanted = {key_of(name): name for name in names if name}
        self._seen: set[str] = set()

    def accepts(self, category: str) -> bool:
        self._seen.add(category)
        return not self._wanted or key_of(category) in self._wanted

    def accepts_all(self) -> bool:
        return not self._wanted

    def copy(self) -> CategoryFilter:
        """Gives a filter that wants the same, and has seen nothing yet."""
        return CategoryFilter(self._wanted.values())

    def require_all_found(self) -> None:
        found = set(map(key_of, self._seen))
        if missing := [name for key, name in self._wanted.items() if key not in found]:
            lack = f"There is no category {', '.join(missing)}"
            if known := ", ".join(sorted_names(self._seen)):
                raise InputError(f"{lack}; there are {known}.")
            raise UncategorizedError(f"{lack}; these shapes have no categories.")


def key_of(name: str) -> str:
    """Gives a text that is the same for all spellings of one category."""
    plain = re.sub(r"[\s_-]", "", name.lower())
    # A synset that has been through YAML or a spreadsheet has lost its leading zero.
    return _KEY_OF.get(plain) or _KEY_OF.get(f"0{plain}") or plain
