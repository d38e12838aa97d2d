"""A toolkit for decorators that rewrite functions, so that they behave, fail and debug as written."""

from importlib import import_module
from typing import TYPE_CHECKING

from errwrap.api import build, convert, parse, transform
from errwrap.compiler.context import Context
from errwrap.compiler.converter import Converter
from errwrap.compiler.dialects import from_gast, to_gast
from errwrap.compiler.steps import gast_pass
from errwrap.compiler.texts import add_source_provider
from errwrap.errors import (
    ConversionError,
    ConversionWarning,
    PassError,
    SourceMismatchError,
    SourceUnavailableError,
    UnsupportedError,
    UnsupportedValueError,
)
from errwrap.listing import SourceMap, generated_source, source_map
from errwrap.origin import Origin, origin_of
from errwrap.ownership import do_not_convert
from errwrap.runtime.hiding import full_tracebacks, hide

# These load on first use, since most programs need none of them.
if TYPE_CHECKING:
    from errwrap import passes, testing
    from errwrap.importer import install_import_hook
    from errwrap.runtime.sites import Site, capture_site, sites_of
else:
    _LAZY = {
        "Site": "runtime.sites",
        "capture_site": "runtime.sites",
        "sites_of": "runtime.sites",
        "install_import_hook": "importer",
        "load_ipython_extension": "ipython",
    }

    def __getattr__(name: str) -> object:
        if name in ("passes", "testing"):
            return import_module(f"errwrap.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'errwrap' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"errwrap.{_LAZY[name]}"), name)
        return value


__all__ = [
    "Context",
    "ConversionError",
    "ConversionWarning",
    "Converter",
    "Origin",
    "PassError",
    "Site",
    "SourceMap",
    "SourceMismatchError",
    "SourceUnavailableError",
    "UnsupportedError",
    "UnsupportedValueError",
    "add_source_provider",
    "build",
    "capture_site",
    "convert",
    "do_not_convert",
    "from_gast",
    "full_tracebacks",
    "gast_pass",
    "generated_source",
    "hide",
    "install_import_hook",
    "origin_of",
    "parse",
    "passes",
    "sites_of",
    "source_map",
    "testing",
    "to_gast",
    "transform",
]
