"""Run a pretrained vision transformer. No other module of the package touches torch."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sksubrec._core.cache import digest

try:
    import torch
    import transformers

    from sksubrec.features import _hub
except ImportError as error:
    raise ImportError(
        'Pretrained features need torch and transformers: pip install "sksubrec[pretrained]", or '
        'in a clone pip install ".[pretrained]".',
        name=error.name,
    ) from error

_KINDS = ("dinov2", "dinov2_with_registers", "vit", "deit")
# The settings that change a network's output without changing the shape of any weight.
_WIRING = ("model_type", "num_attention_heads", "hidden_act", "layer_norm_eps")
# The last layer says what a patch shows. These earlier depths say better where an outline runs.
_EARLIER_DEPTHS = (0.75, 0.5)
# A strip is stretched to this many patches across.
_MIN_PATCHES = 4


@dataclass(frozen=True, eq=False)
class Tokens:
    """What the network makes of one photo.

    Attributes
    ----------
    summary : ndarray of shape (width,), dtype float32
        The class token.
    patches : ndarray of shape (rows, columns, 3 * width), dtype float32
        Each patch's token at the last layer, then at two earlier ones.
    """

    summary: NDArray[np.float32]
    patches: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class VisionTransformer:
    """A loaded network. `fingerprint` is a digest of all that its output depends on."""

    module: Any
    mean: NDArray[np.float32]
    deviation: NDArray[np.float32]
    precision: str
    fingerprint: str

    @property
    def patch_size(self) -> int:
        return int(self.module.config.patch_size)

    def describe(self, photos: Sequence[NDArray[np.uint8]], side: int) -> list[Tokens]:
        """The tokens of RGB photos, each resized to about `side` squared pixels and not cropped."""
        batches, found = defaultdict(list), {}
        for index, photo in enumerate(photos):
            batches[patch_grid(photo.shape[:2], side / self.patch_size)].append(index)
        for (rows, columns), indices in batches.items():
            size = columns * self.patch_size, rows * self.patch_size
            resized = [
                Image.fromarray(photos[i]).resize(size, Image.Resampling.BICUBIC) for i in indices
            ]
            tokens = self._forward((np.array(resized, np.float32) - self.mean) / self.deviation)
            for index, each in zip(indices, tokens, strict=True):
                # Any register tokens stand between the class token and the patches.
                patches = each[-rows * columns :].reshape(rows, columns, -1)
                found[index] = Tokens(each[0, : self.module.config.hidden_size].copy(), patches)
        return [found[index] for index in range(len(photos))]

    def _forward(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        device, reduced = self.module.device, self.precision != "float32"
        dtype = getattr(torch, self.precision) if reduced else None
        with torch.inference_mode(), torch.autocast(device.type, dtype, enabled=reduced):
            output = self.module(
                torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous().to(device),
                output_hidden_states=True,
                interpolate_pos_encoding=True,
            )
            states = output.hidden_states
            earlier = [
                states[round(depth * (len(states) - 1))].float() for depth in _EARLIER_DEPTHS
            ]
            layers = [torch.nn.functional.layer_norm(each, each.shape[-1:]) for each in earlier]
            tokens = torch.cat([output.last_hidden_state.float(), *layers], dim=-1)
        return tokens.cpu().numpy()


def patch_grid(shape: Sequence[int], patches_a_side: float) -> tuple[int, int]:
    """Rows and columns in the proportion of `shape`, with about `patches_a_side` squared in all."""
    count = patches_a_side**2
    short = round(patches_a_side * (min(shape) / max(shape)) ** 0.5)
    short = max(short, min(_MIN_PATCHES, round(patches_a_side)), 1)
    long = max(short, round(count / short))
    return (short, long) if shape[0] <= shape[1] else (long, short)


def load_transformer(
    source: str,
    device: str,
    precision: str,
    revision: str | None = None,
    expected_digest: str | None = None,
) -> tuple[VisionTransformer, str | None]:
    """Load a directory or a hub repository, once per process unless its files change.

    Of a repository, load a cached snapshot whose weights have `expected_digest`, or else
    `revision`, by default the main branch. Return the network and its commit hash, which is None
    for a directory.
    """
    try:
        torch_device = torch.zeros(1, device=device).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(f"torch cannot use device={device!r} here: {error}") from error
    try:
        directory, commit = Path(source), None
        if not directory.is_dir():
            directory = _select_snapshot(
                source, revision or _hub.MAIN_BRANCH, expected_digest, torch_device, precision
            )
            commit = directory.name
        return _load_directory(directory, _stat_files(directory), torch_device, precision), commit
    except Exception as error:  # The hub, the file formats and torch each raise their own types.
        raise ValueError(
            f"Cannot load model={source!r}. It must be a name on huggingface.co, or a directory "
            f"with config.json, preprocessor_config.json and the weights. "
            f"{type(error).__name__}: {error}"
        ) from error


def _select_snapshot(
    repository: str, revision: str, expected_digest: str | None, device: Any, precision: str
) -> Path:
    if expected_digest is not None:
        for snapshot in _hub.list_cached_snapshots(repository, revision):
            # A damaged snapshot of another revision must not hide the expected one.
            with suppress(Exception):
                if (
                    _read_digest(snapshot, _stat_files(snapshot), device, precision)
                    == expected_digest
                ):
                    return snapshot
    return _hub.fetch_snapshot(repository, revision)


def _stat_files(directory: Path) -> tuple:
    files = sorted(directory.glob("*.*"))
    return tuple((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)


@cache
def _read_digest(directory: Path, file_stats: tuple, device: Any, precision: str) -> str:
    """Outlive the two cached networks, so that a mismatching snapshot is loaded only once."""
    return _load_directory(directory, file_stats, device, precision).fingerprint


@lru_cache(maxsize=2)
def _load_directory(
    directory: Path, file_stats: tuple, device: Any, precision: str
) -> VisionTransformer:
    with _quiet():
        module, (mean, deviation) = _read_module(directory), _read_scaling(directory)
    # The names of the weights change between versions of transformers, so they are left out.
    weights = sorted(digest(each.numpy()) for each in module.state_dict().values())
    fingerprint = digest(weights, [getattr(module.config, key) for key in _WIRING], mean, deviation)

    precision = _fastest_precision(device) if precision == "auto" else precision
    for layer in module.modules():
        # Only the large products are rounded. Sums along the depth stay in float32.
        if isinstance(layer, torch.nn.Linear):
            layer.to(getattr(torch, precision))
    return VisionTransformer(module.eval().to(device), mean, deviation, precision, fingerprint)


def _read_module(directory: Path) -> Any:
    options = {"local_files_only": True, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(directory, **options)
    if config.model_type not in _KINDS:
        raise ValueError(f"It is of type {config.model_type!r}, and not {' or '.join(_KINDS)}.")
    # Through a quantizer or an attention implementation, config.json can name kernels that
    # transformers would download and import.
    if getattr(config, "quantization_config", None) is not None:
        raise ValueError("Its config.json has a quantization_config, which is not supported.")
    module, report = transformers.AutoModel.from_pretrained(
        directory,
        config=config,
        attn_implementation="sdpa",
        dtype=torch.float32,
        output_loading_info=True,
        weights_only=True,
        **options,
    )
    # A classifier's checkpoint has no pooler, which would then be drawn at random. It is not used.
    module.pooler = None
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise ValueError(f"It lacks some weights, such as {missing[0]}.")
    return module


def _read_scaling(directory: Path) -> NDArray[np.float32]:
    """What to subtract from pixels of 0 to 255, and what to divide them by: (2, 3)."""
    given = json.loads((directory / "preprocessor_config.json").read_bytes())
    white = 1 / given.get("rescale_factor", 1 / 255) if given.get("do_rescale", True) else 1
    normalized = given.get("do_normalize", True)
    scaling = (given["image_mean"], given["image_std"]) if normalized else (0, 1)
    return np.float32(white) * np.array([np.broadcast_to(each, 3) for each in scaling], np.float32)


def _fastest_precision(device: Any) -> str:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the report on unused weights, and the bar that each worker would draw."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
