"""Loads what transformers would load from a folder, straight from an archive.

Configurations, vocabularies and code are copied to a temporary folder, where transformers reads
them as usual. The weights are decoded one by one as it asks for them, into the model's own memory.
"""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import weakref
from pathlib import Path
from typing import Any, NoReturn

import torch
import transformers

from ._arguments import Inputs, Options
from ._errors import UsageError
from ._pretrained import Pretrained
from ._tensors import TensorSlice

__all__ = ["from_pretrained"]

_CONFIG = "config.json"
_FOR_THE_LOADER = ("dtype", "torch_dtype", "quantization_config")


class _Weight:
    """A slice as transformers takes those of safetensors, which also answers for dtype="auto"."""

    def __init__(self, whole: TensorSlice) -> None:
        self._whole = whole
        self.get_shape, self.get_dtype = whole.get_shape, whole.get_dtype
        self.shape = torch.Size(whole.get_shape())

    def __getitem__(self, key: Any) -> Any:
        return self._whole[key]

    @property
    def dtype(self) -> Any:
        return self._whole[:0].dtype if self.shape else self._whole[...].dtype

    def is_floating_point(self) -> bool:
        return bool(self.dtype.is_floating_point)


def _is_auto_model(cls: Any) -> bool:
    return hasattr(cls, "_model_mapping")


def _load_config(cls: Any, folder: Path, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The configuration with the options that override it, and the other options."""
    given = options.pop("config", None)
    if isinstance(given, transformers.PreTrainedConfig):
        return given, options
    if given is None and not (folder / _CONFIG).exists():
        raise UsageError(f"there is no {_CONFIG}; give config=, or name its folder with model=")
    kept = {key: options.pop(key) for key in _FOR_THE_LOADER if key in options}
    loader = transformers.AutoConfig if _is_auto_model(cls) else cls.config_class
    config, others = loader.from_pretrained(given or folder, return_unused_kwargs=True, **options)
    others.pop("name_or_path", None)
    return config, others | kept


def _concrete_class(auto: Any, config: Any, trust_remote_code: bool | None) -> Any:
    """The one that `auto.from_pretrained` would choose."""
    has_own_code = auto.__name__ in getattr(config, "auto_map", {})
    if type(config) not in auto._model_mapping or (has_own_code and trust_remote_code):
        with torch.device("meta"):
            return type(auto.from_config(config, trust_remote_code=trust_remote_code))
    choices = auto._model_mapping[type(config)]
    if not isinstance(choices, list | tuple):
        return choices
    by_name = {choice.__name__: choice for choice in choices}
    return next((by_name[n] for n in config.architectures or () if n in by_name), choices[0])


def _config_for(concrete: Any, config: Any) -> Any:
    """A class for text alone takes its part of a multimodal model's configuration."""
    if concrete.config_class is not config.sub_configs.get("text_config", NotImplemented):
        return config
    text = config.get_text_config()
    if getattr(config, "quantization_config", None) is not None:
        text.quantization_config = config.quantization_config
    return text


def _refuse(what: str) -> NoReturn:
    """For these transformers opens files of weights itself, and would here go without them."""
    raise UsageError(f"transformers loads {what} only from files; use `weightmill mount`")


def _is_torchao(config: Any) -> bool:
    quantization = getattr(config, "quantization_config", None)
    return isinstance(quantization, dict) and quantization.get("quant_method") == "torchao"


def _load_generation(model: Any, folder: Path, overrides: dict[str, Any], is_trusted: bool) -> None:
    load = functools.partial(transformers.GenerationConfig.from_pretrained, folder, **overrides)
    if (folder / "generation_config.json").exists():
        model.generation_config = load()
    elif (folder / _CONFIG).exists():
        model.generation_config = load(config_file_name=_CONFIG, _from_model_config=True)
    if is_trusted and (folder / "custom_generate").exists():
        generate = model.load_custom_generate(folder, trust_remote_code=True)
        model.generate = functools.partial(generate, model=model)


def _load_model(
    cls: Any, source: Pretrained, folder: Path, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    variant, use_safetensors = options.pop("variant", None), options.pop("use_safetensors", None)
    trust = options.get("trust_remote_code")
    # These two come without a configuration, as a rule.
    if source.is_gguf():
        _refuse("GGUF")
    if source.existing(["adapter_config.json"]):
        _refuse("a model with a PEFT adapter")
    config, others = _load_config(cls, folder, dict(options))
    if _is_torchao(config):
        _refuse("a model that torchao has quantised")
    overrides = {key: options[key] for key in options.keys() - others.keys() - {"config"}}
    if _is_auto_model(cls):
        cls, overrides = _concrete_class(cls, config, trust), {}
        config = _config_for(cls, config)
    named = getattr(config, "transformers_weights", None)
    files = source.files_of_weights(named, variant, use_safetensors)
    files += source.existing(getattr(type(config), "extra_files", ()))
    weights = {name: _Weight(whole) for name, whole in source.slices(files).items()}

    loaded = cls.from_pretrained(None, *arguments, config=config, state_dict=weights, **others)
    model = loaded[0] if isinstance(loaded, tuple) else loaded
    model.name_or_path = model.config.name_or_path = source.name
    if model.can_generate() and options.get("generation_config") is None:
        overrides.pop("trust_remote_code", None)
        _load_generation(model, folder, overrides, bool(trust))
    return loaded


def from_pretrained(cls: Any, source: Inputs, /, *arguments: Any, **options: Any) -> Any:
    """`cls.from_pretrained` on whatever `safe_open` opens.

    `cls` is an Auto class or a concrete one, of a model, tokenizer, processor or configuration.
    `model` (or `subfolder`) names the folder or the file of weights to take. `base`, `family`,
    `threads`, `memory`, `check`, `exclude` and `plugin_dirs` are weightmill's, and all other
    options go to transformers.
    """
    if options.get("gguf_file"):
        _refuse("GGUF")
    # transformers would ignore it, as it does for any folder.
    if options.get("revision") not in (None, "main"):
        raise UsageError("give the revision in the source, as in hf://OWNER/REPO@REVISION")
    ours: Any = {key: options.pop(key) for key in Options.__annotations__ if key in options}
    path = os.path.join(options.pop("subfolder", None) or "", options.pop("model", None) or "")
    pretrained = Pretrained(source, path, ours)
    is_model = _is_auto_model(cls) or issubclass(cls, transformers.PreTrainedModel)
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="weightmill-")))
        pretrained.copy_small_files(folder, only_for_model=is_model)
        if is_model:
            return _load_model(cls, pretrained, folder, arguments, options)
        loaded = cls.from_pretrained(str(folder), *arguments, **options)
        made = loaded[0] if isinstance(loaded, tuple) else loaded
        if hasattr(made, "name_or_path"):
            made.name_or_path = pretrained.name
        # A tokenizer's save_pretrained copies the files that it was loaded from.
        weakref.finalize(made, _close_in, os.getpid(), cleanup.pop_all())
        return loaded


def _close_in(process: int, cleanup: contextlib.ExitStack) -> None:
    if os.getpid() == process:
        cleanup.close()
