"""The usual names of the directories that structure a dataset: splits, images and masks."""

import re

_SPLIT = r"train(?:ing)?|val(?:id(?:ation|ate)?)?|test(?:ing)?|eval(?:uation)?|dev|holdout"
_IMAGE = r"images?|imgs?|photos?|pictures?|pics|frames|data|raw|rgb|inputs?|originals?"
_MASK = (
    r"masks?|labels?|ann(?:s|ots?|otations?)?|seg(?:s|mentations?)?|gts?|groundtruths?|trimaps?"
    r"|targets?"
)
_FILLER = r"sets?|split|dir|jpe?g|png|tiff?|\d"
_MASK_FILLER = r"binary|class|object|instance|semantic"
_OTHER_RENDERING = (
    r"(?:contour|edge|outline|skeleton|depth|overlay|visuali[sz]ation)s?|boundar(?:y|ies)|vi[sz]"
)
_UNLABELED = (
    r"todo|inbox|to(?:be)?(?:label|annotate|sort|review|classify|predict)(?:l?e?d)?"
    r"|(?:un|not)(?:labell?ed|annotated|sorted|classified|categori[sz]ed)"
)
_BATCH = (
    r"(?:batch|fold|split|(?:data|sub)?set|partition|shard|session|round|export|run|plate"
    r"|experiment|replicate)(?:\d+|[a-d])"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def is_split_name(name: str) -> bool:
    """Return whether `name` is only that of a split, such as "Training" or "val2017_images"."""
    return _consists_of(name, _SPLIT, f"{_IMAGE}|{_FILLER}")


def is_batch_name(name: str) -> bool:
    """Return whether `name` is that of a numbered subset, such as "batch1" or "Set_A"."""
    return _consists_of(name, _BATCH, _IMAGE) and len(_split_words(name)) > 1


def is_unlabeled_name(name: str) -> bool:
    """Return whether `name` says that images have no label yet, such as "todo" or "to_sort"."""
    return _consists_of(name, _UNLABELED, f"{_IMAGE}|{_FILLER}")


def is_image_name(name: str) -> bool:
    """Return whether `name` only says "images", such as "JPEGImages" or "train_imgs"."""
    return _consists_of(name, _IMAGE, f"{_SPLIT}|{_FILLER}")


def is_mask_name(name: str) -> bool:
    """Return whether `name` only says "masks", such as "ground_truth" or "trainannot"."""
    return _consists_of(name, _MASK, f"{_SPLIT}|{_FILLER}|{_MASK_FILLER}")


def mentions_masks(name: str) -> bool:
    """Return whether a word of `name` says "masks", as in "PedMasks" but also "no_mask"."""
    return is_mask_name(name) or any(map(is_mask_name, _split_words(name)))


def names_other_rendering(name: str) -> bool:
    """Return whether `name` is that of images that look like masks but do not fill the object."""
    return any(re.fullmatch(_OTHER_RENDERING, word) for word in _split_words(name))


def remove_role_words(name: str) -> str:
    """Return `name` without its words for images and masks: "cat" for "cat_masks"."""
    words = _split_words(re.sub(f"^({_SPLIT})(?:{_MASK})$", r"\1", name))
    pattern = f"{_IMAGE}|{_MASK}|{_MASK_FILLER}|ground|truth|jpe?g|png"
    return "".join(word for word in words if not re.fullmatch(pattern, word))


def partition_split(name: str) -> tuple[str, str]:
    """Return the words of `name` for a split, and its other words: ("test", "cat") for cat_test."""
    words = _split_words(name)
    split_words = [word for word in words if re.fullmatch(f"(?:{_SPLIT})+", word)]
    return "".join(split_words), "".join(word for word in words if word not in split_words)


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _consists_of(name: str, required: str, optional: str) -> bool:
    pattern = f"(?:{optional})*(?:{required})(?:{required}|{optional})*"
    # A bound on the length is one on the backtracking.
    return len(name) <= 40 and re.fullmatch(pattern, "".join(_split_words(name))) is not None
